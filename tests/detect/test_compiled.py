from pathlib import Path

from linklens.detect import compiled


def test_the_cache_depends_on_every_file_that_is_compiled_into_another():
    files = Path(compiled.__file__).parent.glob("*.py")
    with_steps = {file.stem for file in files if "@step\n" in file.read_text()}
    assert with_steps - set(compiled._SOURCES) == {"flow_fit", "recurrence"}
