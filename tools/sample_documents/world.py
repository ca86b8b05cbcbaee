"""Makes up the islands, towns, companies and products of the sample, and the facts about them."""

import itertools
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

TOWNS, COMPANIES, PRODUCTS, SUBSIDIARIES, SUPPLY_DEALS = 40, 72, 108, 44, 64

ISLANDS = ("Averlay", "Corvessa", "Drummoray", "Ithersay", "Mallowray", "Orrinsay", "Skelvoe", "Yarrisay")
TOWN_NAMES = (
    "Aln Brim Cald Dorr Esk Fenn Garv Holl Isk Jarr Kelm Lunn",
    "averth ishaven emouth owick enstow",
)
COMPANY_NAMES = (
    "Bran Cor Dav Eld Fal Gren Hal Mar Nor Os Pen Quen Ros Tal Ul Ves",
    "dwyn vane trell mere quist lorne",
)
PRODUCT_NAMES = """
    Albatross Auklet Avocet Bittern Bunting Chough Crake Curlew Dipper Dotterel Dunlin Egret Eider Fulmar
    Gadwall Gannet Godwit Grebe Guillemot Harrier Kittiwake Lapwing Linnet Ouzel Petrel Pintail Pipit Plover
    Redshank Sanderling Scoter Shearwater Siskin Skua Whimbrel Wigeon
"""
# The last word of a company's name, and the kinds of product that it sells.
TRADES = {
    "Marine": ("winch", "bilge pump", "windlass"),
    "Instruments": ("barometer", "depth sounder", "tide gauge"),
    "Engineering": ("gearbox", "compressor", "crane"),
    "Optics": ("telescope", "signal lamp", "rangefinder"),
    "Boatworks": ("dinghy", "pilot boat", "ketch"),
    "Electric": ("generator", "heat pump", "battery charger"),
    "Cycles": ("cargo bicycle", "tandem", "folding bicycle"),
    "Radio": ("receiver", "beacon", "transmitter"),
}


class Fact(NamedTuple):
    """A triple of ids. The tail of `founded_in` is a year."""

    head: str
    relation: str
    tail: str


@dataclass(frozen=True)
class Entity:
    """An island, a town, a company or a product."""

    name: str
    type: str
    alias: str | None = None
    kind: str | None = None
    """What a product is, such as a winch."""

    @property
    def id(self) -> str:
        return self.name.replace(" ", "_")


@dataclass(frozen=True)
class World:
    """The entities by id, and all that is true of them."""

    entities: dict[str, Entity]
    facts: list[Fact]

    def ids(self, type: str) -> list[str]:
        """Return the ids of one type's entities."""
        return [entity.id for entity in self.entities.values() if entity.type == type]

    def are_related(self, one: str, other: str) -> bool:
        """Return whether a fact joins the two, in either direction."""
        return any({fact.head, fact.tail} == {one, other} for fact in self.facts)


def make_world(random: Random) -> World:
    """Return a world in which each company has a seat, a year and at least one product."""
    islands = [Entity(name, "island") for name in ISLANDS]
    towns = [Entity(name, "town") for name in _names(random, TOWN_NAMES, TOWNS)]
    companies = [
        Entity(f"{name} {random.choice(list(TRADES))}", "company", alias=name)
        for name in _names(random, COMPANY_NAMES, COMPANIES)
    ]
    facts = [Fact(town.id, "located_on", island.id) for town, island in zip(towns, itertools.cycle(islands))]
    # The oldest come first, so that a parent is older than its subsidiaries.
    for company, year in zip(companies, sorted(random.choices(range(1880, 2016), k=COMPANIES)), strict=True):
        facts.append(Fact(company.id, "headquartered_in", random.choice(towns).id))
        facts.append(Fact(company.id, "founded_in", str(year)))

    products = []
    models = random.sample(list(itertools.product(PRODUCT_NAMES.split(), range(20, 100, 10))), PRODUCTS)
    makers = companies + random.choices(companies, k=PRODUCTS - COMPANIES)
    for (name, number), maker in zip(models, makers, strict=True):
        products.append(
            Entity(f"{name} {number}", "product", kind=random.choice(TRADES[maker.name.split()[1]]))
        )
        facts.append(Fact(products[-1].id, "made_by", maker.id))

    parents = companies[: COMPANIES - SUBSIDIARIES]
    facts += [Fact(one.id, "subsidiary_of", random.choice(parents).id) for one in companies[len(parents) :]]
    world = World({one.id: one for one in islands + towns + companies + products}, facts)
    wanted = len(facts) + SUPPLY_DEALS
    while len(facts) < wanted:
        seller, buyer = random.sample(companies, 2)
        if not world.are_related(seller.id, buyer.id):
            facts.append(Fact(seller.id, "supplies", buyer.id))
    return world


def _names(random: Random, parts: tuple[str, str], count: int) -> list[str]:
    return random.sample([start + end for start, end in itertools.product(*map(str.split, parts))], count)
