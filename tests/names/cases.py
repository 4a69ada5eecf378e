"""The jobs on names that must give the same result on every runner."""

from functools import partial

from tests.names.corpus import make_corpus, training_arguments, write_documents
from tests.support import cli, rows, run, stored_rows, write_rows


def train(folder, runner):
    cli("names", "train", *training_arguments(folder), "-o", folder / "model", *runner)
    return stored_rows(folder / "model"), cli("names", "inspect", folder / "model")


def tag(folder, runner, options, given=False):
    run("names train", *training_arguments(folder), "-o", folder / "model")
    corpus = make_corpus(1)
    documents = write_documents(folder / "new.tsv", corpus.documents)
    if given:
        options = [*options, "--mentions", write_rows(folder / "mentions.tsv", corpus.mentions)]
    model = "--model", folder / "model"
    return sorted(rows(cli("names", "tag", documents, *model, *options, *runner)))


CASES = {
    "names-train": train,
    "names-tag": partial(tag, options=["--priors"]),
    "names-tag-given-join": partial(tag, options=["--strategy", "join", "--explain"], given=True),
}
