"""Train and evaluate from Python, then classify a string in this process."""

import tempfile
from pathlib import Path

import streamsort

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as folder:
    model = f"{folder}/model"
    streamsort.run("train", HERE / "reviews.tsv", output=model, stop_words="english")
    report = streamsort.run("evaluate", HERE / "reviews-new.tsv", model=model).facts
    print(f"Accuracy: {report['accuracy']:.0%}")

    text = "Charged twice, and no refund"
    prediction = streamsort.Classifier(model).predict(text)
    print(f"{text}: {prediction.label} ({prediction.probability:.3f})")
