"""English function words, for `--stop-words english`. Negations carry meaning, and are not here."""

_ENGLISH = """
a an the this that these those each every some any both such other another
i me my mine myself we us our ours ourselves you your yours yourself yourselves
he him his himself she her hers herself it its itself they them their theirs themselves
who whom whose which what when where why how there here
am is are was were be been being have has had having do does did doing
will would shall should can could may might must s d ll m re ve
and or but if then than so because as while although though whether
of to in on at by for with from into onto about over under between through during
before after above below up down out off upon within also just
"""
ENGLISH = _ENGLISH.split()
