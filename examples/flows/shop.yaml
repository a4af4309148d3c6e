# A shop's line. Orders come from examples/shop_backend.py; all else works without it.
fallback: +15550100
steps:
  welcome:
    say: Thanks for calling the Corner Shop.
    next: menu
  menu:
    say: For our hours, press 1. For an order, press 2. For a person, press 0.
    keys: {1: hours, 2: order, 0: person}
    otherwise: goodbye
  hours:
    say: We are open from 9am to 5:30pm, Monday to Saturday.
    next: menu
  order:
    say: Enter your order number, then press pound.
    collect: {into: number, min: 4, max: 8}
    next: lookup
    otherwise: menu
  lookup:
    request: {url: "http://127.0.0.1:8001/orders/{number}", into: order, timeout: 3s}
    next: status
    otherwise: not_found
  status:
    say: Order {number:digits} is {order.status}. The total is ${order.total}.
    next: menu
  not_found:
    say: Sorry, I can't find order {number:digits} just now.
    next: menu
  person:
    say: One moment, please.
    transfer: +15550100
  goodbye:
    say: Thanks for calling. Goodbye.
