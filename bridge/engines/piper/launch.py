"""Starts the child. It is run by path, so that it steps aside before it imports anything."""

import os
import signal

if __name__ == "__main__":
    os.nice(19)
    # Terminals and platforms signal every process, and calls still need a voice while they drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

    from bridge.engines.piper.worker import main

    main()
