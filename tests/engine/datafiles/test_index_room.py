"""Tables that were read leave room in their indexes for the rows that an episode creates."""

from paracosm.engine.datafiles import arrow_tables
from tests.support.worlds import world_of

DIARY = """
entity Item:
    key code: text
entity Log:
    key ref: id "L-{8}"
    item: Item
data items:
    for n in range(size):
        create Item(code="c{n}")
tool log(item: Item):
    return create Log(item=item)
"""


def test_an_empty_table_that_tools_fill_has_as_many_buckets_as_the_largest():
    world = world_of(DIARY)
    read = arrow_tables.from_tables(world, arrow_tables.to_tables([world.populate(size=1000)]), world.facts(0, 0))
    assert [read.store.sizes[column + 1] for column in world.layout.keys.values()] == [1024, 1024]
    episode = read.start()
    assert all(episode.call("log", {"item": f"c{n}"}).ok for n in range(50))
    assert (episode.query("len(Log)"), read.query("len(Log)")) == (50, 0)
