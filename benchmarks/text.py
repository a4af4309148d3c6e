"""How long text preparation takes. Run with `python -m benchmarks.text`."""

import time
import timeit
from functools import partial

from bridge import limits
from bridge.text import Lexicon, read

SENTENCES = {
    "plain": "Thanks for calling, and let me know if there is anything else you need.",
    "menu": "For sales, press 1.",
    "figures": "Your payment of $1,234.56 is due on March 5, 2025 at 5:30pm.",
    "markup": "**Good news:** your <emphasis>order</emphasis> has [shipped](https://a.example).",
}
ODD = ["word ", "*", "* ", ") ", "](", "<\n", "<a ", "<style>", "9", "1 ", "1,", "$1-", "a.", "|"]


def sentence_us(text: str, lexicon: Lexicon) -> float:
    runs = timeit.repeat(
        lambda: list(read(text, "en-US", lexicon)), timer=time.thread_time, number=200, repeat=7
    )
    return min(runs) / 200 * 1e6


def steps_ms(text: str) -> list[float]:
    """The time of each step of the iterator, which is how long the event loop is held."""
    step = partial(next, read(text, "en-US", Lexicon({})), None)
    times, more = [], True
    while more:
        start = time.thread_time()
        more = step() is not None
        times.append((time.thread_time() - start) * 1e3)
    return times


def main() -> None:
    large = Lexicon({f"name{n} street": "x" for n in range(10_000)})
    print(f"{'sentence':10} {'µs':>8} {'with 10,000 lexicon entries':>28}")
    for name, text in SENTENCES.items():
        print(f"{name:10} {sentence_us(text, Lexicon({})):8.0f} {sentence_us(text, large):28.0f}")
    print(f"\n{'repeated':10} {'5,000 chars, ms':>16} {'50,000':>8} {'longest step':>13}")
    for unit in ODD:
        short, full = (steps_ms(unit * (limits.TEXT_CHARS // len(unit) // n)) for n in (10, 1))
        print(f"{unit!r:10} {sum(short):16.1f} {sum(full):8.1f} {max(full):13.1f}")


if __name__ == "__main__":
    main()
