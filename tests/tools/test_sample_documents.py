from tools.sample_documents.__main__ import EXAMPLE
from tools.sample_documents.sample import build_sample


def test_the_bundled_sample_is_what_the_generator_writes():
    files = [file for name in ("documents", "graph") for file in (EXAMPLE / name).rglob("*.*")]
    assert {file.relative_to(EXAMPLE).as_posix(): file.read_bytes() for file in files} == build_sample().files


def test_the_graph_holds_a_part_of_the_stated_facts():
    sample = build_sample()
    assert (len(sample.stated_in), len(sample.stated), len(sample.known)) == (60, 400, 261)
    assert sample.known < sample.stated
    assert sum(map(len, sample.files.values())) < 150_000
