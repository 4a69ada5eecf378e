"""Evaluation: classify, then count the cells of the confusion matrix.

classify's last method  a run of documents -> bucket: (label, predicted, count)
combiner, reducer       add the cells up
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ujson
from mrjob.step import MRStep

from streamsort.bayes.classify import Classify
from streamsort.bayes.counting import Labelling
from streamsort.bayes.metrics import CONFUSION, measure
from streamsort.bayes.report import format_report
from streamsort.bayes.scoring import Ranking
from streamsort.columns.arrays import coded, run_starts, to_numpy
from streamsort.columns.sums import count_pairs
from streamsort.formats.rows import Rows
from streamsort.formats.shapes import LABELLED
from streamsort.mapreduce.notes import Tallies
from streamsort.mapreduce.protocols import Pairs
from streamsort.storage.manifest import Kind

if TYPE_CHECKING:
    from streamsort.mapreduce.launch import Launch


class Evaluate(Classify):
    """Measure a model on labelled documents. A prediction is right if it is among their labels.

    Reads:   id, label, text
    Prints:  accuracy, figures for each label, and the confusion matrix
    Writes:  with -o, also the rows label, predicted label, count
    Example: streamsort evaluate held-out.tsv --model model
    """

    SHAPE = LABELLED
    OUTPUT = Kind("evaluation")

    def configure_args(self) -> None:
        super().configure_args()
        self.add_option("--json", action="store_true", help="print the report as JSON")

    def steps(self) -> list[MRStep]:
        *steps, last = super().steps()
        if steps:
            return [*steps, last, MRStep(reducer=self.add_counts)]
        scoring = {"mapper_init": last["mapper_init"], "mapper": last["mapper"]}
        return [MRStep(**scoring, combiner=self.add_counts, reducer=self.add_counts)]

    def report(self, documents: pa.Table, ranking: Ranking) -> Pairs:
        owners, labels, names = Labelling.of(documents["labels"])
        numbers = to_numpy(pc.index_in(names, self.model.labels).fill_null(-1))[labels]
        hits = ranking.labels[owners] == numbers[:, None]
        self.tally(
            "right",
            {
                "majority": int(np.sum(numbers == self.model.documents.argmax())),
                "top": len(run_starts(owners[hits.any(axis=1)])),
            },
        )
        # A document is filed under the label that was predicted if it has it, else its first.
        truth = labels[run_starts(owners)]
        truth[owners[hits[:, 0]]] = labels[hits[:, 0]]
        truth, predicted, counts = count_pairs(truth, ranking.labels[:, 0], len(self.model.labels))
        columns = [coded(truth, names), coded(predicted, self.model.labels), counts]
        return self.by_bucket(pa.Table.from_arrays(columns, schema=CONFUSION))

    def summarise(self, tallies: Tallies) -> dict[str, Any]:
        right = tallies["right"]
        majority = self.model.labels[int(self.model.documents.argmax())].as_py()
        facts = {"baseline": {"label": majority, "correct": right["majority"]}}
        if self.options.top > 1:
            facts["top"] = {"k": self.options.top, "correct": right["top"]}
        return facts

    def results(self, runner: "Launch") -> dict[str, Any]:
        """What --json prints, once the runner has run."""
        return measure(Rows(runner.manifest.parts, CONFUSION), runner.manifest.facts)

    def print_output(self, runner: "Launch") -> None:
        results = self.results(runner)
        as_json = self.options.json
        text = ujson.dumps(results, ensure_ascii=False) if as_json else format_report(results)
        self.stdout.write(f"{text}\n".encode())


if __name__ == "__main__":
    Evaluate.run()
