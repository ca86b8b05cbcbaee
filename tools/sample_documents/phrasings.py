"""The sample's sentences. `{h}` is a fact's head, `{t}` its tail, and `{kind}` what a product is."""

STATEMENTS = {
    "headquartered_in": (
        "{h} is based in {t}.",
        "{h} has its headquarters in {t}.",
        "The head office of {h} stands by the harbour in {t}.",
        "{t} is home to {h}.",
        "From its headquarters in {t}, {h} ships to all the islands.",
        "{h}, based in {t}, took on more apprentices this spring.",
        "{h} is run from a converted warehouse in {t}.",
        "{h} has outgrown two buildings. Its head office is now in {t}.",
    ),
    "founded_in": (
        "{h} was founded in {t}.",
        "{h} was established in {t} as a repair shop.",
        "Founded in {t}, {h} still keeps its first order book.",
        "{h} has been in business since {t}.",
        "The founding of {h} dates to {t}.",
        "In {t}, {h} opened its doors for the first time.",
        "{h} began with a single lathe. It was set up in {t}.",
    ),
    "made_by": (
        "{t} makes the {h} {kind}.",
        "The {h} is a {kind} made by {t}.",
        "{t} builds the {h}, a {kind} for hard winters.",
        "The {h} {kind} is manufactured by {t}.",
        "{t} has stepped up production of its {h} {kind}.",
        "Every {h} is assembled in the workshops of {t}.",
        "The {h}, built by {t}, sold out before the autumn.",
        "Demand for the {h} {kind} keeps growing. It is made by {t}.",
    ),
    "subsidiary_of": (
        "{h} is a subsidiary of {t}.",
        "{t} owns {h}.",
        "{h} is wholly owned by {t}.",
        "{t} bought {h} and kept the name.",
        "{h}, a subsidiary of {t}, reported a steady year.",
        "{t} is the parent company of {h}.",
        "{h} is no longer independent. It now belongs to {t}.",
    ),
    "supplies": (
        "{h} supplies parts to {t}.",
        "{t} buys its castings from {h}.",
        "{h} is a long-standing supplier of {t}.",
        "{h} won a contract to supply {t} with fittings.",
        "{t} relies on {h} for components.",
        "{t} is supplied by {h}.",
        "{h} has a full order book. It delivers bearings to {t} every month.",
    ),
    "located_on": (
        "{h} is a town on {t}.",
        "{h} lies on the north coast of {t}.",
        "On {t}, the port of {h} has the most sheltered quay.",
        "The towns of {t} include {h}.",
        "{h}, on the island of {t}, holds a weekly market.",
        "{h} grew up round its harbour. It is situated on {t}.",
    ),
}

# These follow a sentence that begins with the company's name.
CONTINUATIONS = {
    "headquartered_in": ("It is based in {t}.", "The company has its headquarters in {t}."),
    "founded_in": ("It was founded in {t}.", "The firm was established in {t}."),
    "made_by": ("It makes the {h} {kind}.", "The company builds the {h}, a {kind}."),
    "subsidiary_of": ("It is a subsidiary of {t}.", "The firm is owned by {t}."),
    "supplies": ("It supplies parts to {t}.", "The company is a supplier of {t}."),
}

# These mention two things and state none of the relations. They are listed by the types of the two.
DISTRACTORS = {
    ("company", "town"): (
        "{h} showed its range at the trade fair in {t}.",
        "A lorry of {h} was held up by snow outside {t}.",
        "{h} sponsored the regatta at {t}.",
    ),
    ("company", "company"): (
        "{h} and {t} had neighbouring stands at the boat show.",
        "{h} competes with {t} for skilled welders.",
        "{h} beat {t} in the works rowing race.",
    ),
    ("company", "year"): ("{h} lost a roof in the storm of {t}.", "In {t}, {h} repainted its workshops."),
    ("product", "company"): (
        "The {h} took the design prize that {t} had hoped for.",
        "{t} has no answer yet to the rival {h}.",
    ),
    ("town", "island"): ("A ferry leaves {h} for distant {t} twice a week.", "{t} cannot be seen from {h}."),
}

FILLERS = (
    "Freight rates eased over the summer.",
    "Fog closed the sound for three days.",
    "Skilled labour remains scarce.",
    "The price of steel rose again.",
    "Deliveries are slower in winter.",
    "The new breakwater is nearly finished.",
)
