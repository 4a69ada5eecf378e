"""See tests/comparison.py."""

from tests.support import cli, random_documents, stored_rows, write_rows


def index(folder, runner):
    documents = write_rows(folder / "documents.tsv", random_documents(0))
    cli("index", documents, "--positions", "-o", folder / "index", *runner)
    query = '"longer_word_1 longer_word_1" OR (слово2 NOT w4)'
    hits = cli("search", query, "--index", folder / "index", "--top", 0)
    assert hits
    return stored_rows(folder / "index"), hits


CASES = {"index": index}
