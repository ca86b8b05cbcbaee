"""Sentence templates: {s} is the article's subject and {v} the field's value or values.

A template must be true of every row that has the field, with one value or several. That is why
settings are "partly" and languages "an" official language.
"""


def _split(text: str) -> tuple[str, ...]:
    return tuple(line.strip() + "." for line in text.replace("\n", "|").split("|") if line.strip())


_RELATIONS = {
    "continent": """{s} is in {v} | {s} lies in {v} | {s} is located in {v}
        Geographically, {s} belongs to {v}""",
    "capital": """The capital of {s} is {v} | {v} is the capital of {s} | {s} has {v} as its capital
        {v} serves as the capital city of {s} | The national capital of {s} is the city of {v}""",
    "largest_city": """The largest city in {s} is {v} | {v} is the most populous city of {s}
        No city in {s} has more inhabitants than {v} | By population, the biggest city of {s} is {v}""",
    "official_language": """{s} gives official status to {v} | The government of {s} works in {v}
        Official business in {s} is conducted in {v} | {s} uses {v} for official purposes""",
    "currency": """The currency of {s} is {v} | {s} uses {v} as its currency | Prices in {s} are given in {v}
        {v} is legal tender in {s}""",
    "borders": """{s} borders {v} | {s} shares a land border with {v} | {s} has a frontier with {v}
        The neighbours of {s} include {v}""",
    "country": """{s} is in {v} | {s} is located in {v} | {s} is found in {v} | {v} is home to {s}
        {s} lies within {v}""",
    "river": """{s} lies on {v} | {v} flows past {s} | {s} stands on the banks of {v}
        {s} grew up beside {v} | {s} is situated on {v}""",
    "region": """{s} is one of the cities of {v} | Within its country, {s} lies in {v}
        {s} belongs to the area known as {v} | The cities of {v} include {s}""",
    "flows_through": """{s} flows through {v} | {s} runs through {v} | The course of {s} passes through {v}
        On its way, {s} drains land in {v}""",
    "mouth": """{s} empties into {v} | {s} flows into {v} | {v} receives the waters of {s}
        At its mouth, {s} meets {v} | {s} ends where it reaches {v}""",
    "family": """{s} is one of {v} | {s} belongs to {v} | Linguists place {s} among {v} | {v} include {s}""",
    "script": """{s} is written in {v} | {s} uses a form of {v} | Books in {s} are printed in {v}
        The writing system of {s} is based on {v}""",
    "spoken_in": """{s} is spoken in {v} | {s} has many speakers in {v} | Many people in {v} speak {s}
        Speakers of {s} live in {v}""",
    "birth_place": """{s} was born in {v} | {s} was a native of {v} | {v} was the birthplace of {s}
        The life of {s} began in {v} | {s} was born in {v} in {born} | In {born}, {s} was born in {v}""",
    "death_place": """{s} died in {v} | {s} died in {v} in {died} | In {died}, {s} died in {v}
        The life of {s} ended in {v} | {v} is where {s} died | The death of {s} came in {died}, in {v}""",
    "field": """{s} worked in {v} | {s} made major contributions to {v} | The research of {s} was in {v}
        {s} is a major figure in the history of {v}""",
    "alma_mater": """{s} studied at {v} | {s} was educated at {v} | {s} attended {v}
        {s} was a student at {v} | The education of {s} included time at {v}""",
    "known_for": """{s} is known for work on {v} | {s} is remembered for research on {v}
        The name of {s} is closely tied to {v} | Histories of {v} give {s} a prominent place""",
    "movement": """{s} is associated with {v} | The work of {s} is often linked to {v}
        Historians connect {s} with {v} | {s} is counted among the figures of {v}""",
    "instrument": """{s} played {v} | {s} learned to play {v} | As a musician, {s} was at home on {v}
        Besides composing, {s} played {v}""",
    "notable_works": """The works of {s} include {v} | {s} is known for {v} | {s} created {v}
        {s} is remembered for {v}, among other works""",
    "language": """{s} was written in {v} | The original language of {s} is {v} | The text of {s} is in {v}
        {v} is the main language of {s}""",
    "author": """{s} was written by {v} | {v} wrote {s} | The author of {s} is {v} | {s} is the work of {v}
        {v} is the writer behind {s}""",
    "composer": """{s} was composed by {v} | {v} composed {s} | The music of {s} is by {v}
        {v} wrote the score of {s} | {s} is the work of {v}""",
    "director": """{s} was directed by {v} | {v} directed {s} | The director of {s} was {v}
        {v} made {s} | {s} is the work of {v}""",
    "setting": """{s} is set at least partly in {v} | The story of {s} takes its characters to {v}
        Scenes of {s} take place in {v} | Events in {s} unfold in {v} | The settings of {s} include {v}""",
    "genre": """{s} is a work of {v} | {s} is often classed as {v} | {s} is a well-known example of {v}
        Critics have read {s} as {v}""",
    "premiere_location": """{s} was first performed in {v} | {s} had its premiere in {v} in {year}
        The first performance of {s} took place in {v} | Audiences in {v} were the first to see {s}
        In {year}, {s} opened in {v}""",
    "headquarters": """{s} is headquartered in {v} | {s} has its head office in {v} | {s} is based in {v}
        The headquarters of {s} are in {v} | {s} is run from {v}""",
    "industry": """{s} operates in {v} | {s} is a large firm in {v} | The business of {s} lies in {v}
        {s} is a well-known name in {v}""",
    "city": """{s} is based in {v} | {s} teaches its students in {v} | {v} is the seat of {s}
        {s} has its home in the city of {v}""",
    "discoverer": """The discovery of {s} is credited wholly or partly to {v}
        {v} had a leading part in discovering {s} | Work by {v} led to the discovery of {s}
        {s} was identified through the research of {v}""",
    "named_after": """{s} is named after {v} | {s} takes its name from {v} | The name of {s} refers to {v}
        {s} was named for {v}""",
}
PHRASINGS = {relation: _split(text) for relation, text in _RELATIONS.items()}
WRITER_LANGUAGE = _split(
    "{s} wrote in {v} | {s} published books in {v} | {s} composed works in {v} | As an author, {s} used {v}"
)

# Sentences about cells that hold no link, so that not every sentence carries a triple.
LITERALS = {
    ("river", "km"): _split("{s} is about {km} long | The length of {s} is roughly {km}"),
    ("novel", "year"): _split("{s} was published in {year} | {s} appeared in print in {year}"),
    ("film", "year"): _split("{s} was released in {year} | {s} was first shown in {year}"),
    ("company", "year"): _split("{s} was founded in {year} | {s} dates from {year}"),
    ("university", "year"): _split(
        "{s} dates its foundation to {year} | The history of {s} begins in {year}"
    ),
    ("element", "number"): _split(
        "{s} has atomic number {number} | An atom of {s} has atomic number {number}"
    ),
}

# The infobox fields of each type, grouped by the section whose prose states them. "" is the lead.
_LIFE = ("birth_place", "alma_mater", "death_place")
SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "country": {
        "": ("continent",),
        "Geography": ("largest_city", "borders"),
        "Government": ("capital", "official_language", "currency"),
    },
    "city": {"": ("country",), "Geography": ("region", "river")},
    "river": {"": ("continent",), "Course": ("flows_through", "mouth")},
    "language": {"": ("family",), "Use": ("spoken_in", "script")},
    "scientist": {"": ("field",), "Life": _LIFE, "Work": ("known_for",)},
    "writer": {"": ("language",), "Life": _LIFE, "Work": ("notable_works",)},
    "composer": {"": ("movement",), "Life": _LIFE, "Music": ("instrument", "notable_works")},
    "painter": {"": ("movement",), "Life": _LIFE},
    "filmmaker": {"": (), "Life": _LIFE, "Films": ("notable_works",)},
    "novel": {"": ("author",), "Content": ("language", "setting", "genre")},
    "opera": {
        "": ("composer",),
        "History": ("premiere_location",),
        "Story": ("language", "setting"),
    },
    "film": {"": ("director",), "Story": ("language", "setting")},
    "company": {"": ("industry",), "Profile": ("headquarters",)},
    "university": {"": (), "Location": ("city", "country")},
    "element": {"": (), "History": ("discoverer", "named_after")},
}

# Sentences that restate another article's fact from the tail's side: (its type, its field) -> templates.
BACKLINKS = {
    ("country", "capital"): _split("{s} is the capital of {v} | {v} has its capital at {s}"),
    ("university", "city"): _split("{s} is the seat of {v} | Students come to {s} to attend {v}"),
    ("company", "headquarters"): _split("Companies based in {s} include {v} | {s} hosts the offices of {v}"),
    ("opera", "premiere_location"): _split("Operas first staged in {s} include {v}"),
    ("novel", "setting"): _split("{s} appears in {v} | Novels with scenes in {s} include {v}"),
    ("scientist", "birth_place"): _split("Scientists born in {s} include {v}"),
    ("writer", "birth_place"): _split("{s} was the birthplace of {v}"),
    ("composer", "death_place"): _split("Composers who died in {s} include {v}"),
    ("city", "river"): _split("Cities on {s} include {v} | {s} passes {v}"),
    ("scientist", "alma_mater"): _split("Former students of {s} include {v} | {v} studied at {s}"),
}
