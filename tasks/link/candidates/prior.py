"""The prior odds that a wording is a mention of an entity, from the kind of alias and how well it fits.

Boosting starts from these, so they decide alone only where a corpus is too small to learn from.
"""

from tasks.link.candidates.spelling import Case, Spelling

KIND_ODDS = {
    "name": 30.0,
    "alias": 20.0,
    "short": 6.0,
    "variant": 6.0,
    "partial": 0.8,
    "surname": 0.3,
    "acronym": 0.3,
    "anchor": 0.0,
}
# Added for each link with this wording. A link may have any wording, so one alone says little.
ANCHOR_ODDS = 0.7
# Factors for a wording of several words, for one word, and for one short word.
CASE_FACTORS = {
    Case.SAME: (1.0, 1.0, 1.0),
    Case.CAPITALISED: (0.8, 0.8, 0.5),
    Case.UPPER: (0.8, 0.5, 0.02),
    Case.UNCAPITALISED: (0.5, 0.05, 0.02),
    Case.LOWER: (0.3, 0.1, 0.002),
}
SPELLING_FACTORS = {
    Spelling.SAME: (1.0, 1.0, 1.0),
    Spelling.MARKS: (0.8, 0.8, 0.3),
    Spelling.SPACING: (0.5, 0.5, 0.3),
    Spelling.BROKEN: (0.02, 0.02, 0.02),
}
SHORT_WORD_CHARACTERS = 4


def alias_odds(wording: str, case: Case, spelling: Spelling, is_common_word: bool) -> float:
    """Return the factor for a wording that differs from an alias in these ways.

    `is_common_word` says that the corpus mostly has it in lower case, and the entity has no such alias.
    """
    length = 0 if " " in wording else 1 if len(wording) > SHORT_WORD_CHARACTERS else 2
    # "Time flies" is no likelier to name the magazine than "time" is.
    if is_common_word and case is Case.SAME and wording.istitle():
        case = Case.UNCAPITALISED
    return CASE_FACTORS[case][length] * SPELLING_FACTORS[spelling][length]
