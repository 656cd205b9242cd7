"""Columnar analytics over AI-agent sessions.

    import sessift

    corpus = sessift.open("jobs/")
    corpus.audit(profile="clean", against="success")
    corpus.sessions(profile="solved", passed=True)

Every answer comes from the `sessift` command, so `sessift COMMAND --help` describes the keyword arguments.
"""

from sessift._binary import find_binary
from sessift._corpus import Corpus, open
from sessift._errors import GateNotMet, SessiftError, SessiftWarning, UsageError
from sessift._report import Report

__all__ = ["Corpus", "GateNotMet", "Report", "SessiftError", "SessiftWarning", "UsageError", "find_binary", "open"]
