# An appointment reminder. The answer is the value `answer` in the call's record and its result.
variables: [name, time]
steps:
  greeting:
    say: Hello {name}. This is Maple Dental, about your appointment {time}.
    next: ask
  ask:
    say: To confirm, press 1. To cancel, press 2.
    collect: {into: answer, max: 1}
    next: decide
    otherwise: undecided
  decide:
    branch:
      on: answer
      cases: {1: confirmed, 2: cancelled}
    otherwise: ask
  confirmed:
    say: Thank you. See you then.
  cancelled:
    say: Your appointment is cancelled. Goodbye.
  undecided:
    say: Please call us back. Goodbye.
