"""Train and evaluate from Python, then classify a string in this process."""

import tempfile

import streamsort

with tempfile.TemporaryDirectory() as folder:
    model = f"{folder}/model"
    streamsort.run("train", "examples/reviews.tsv", output=model, stop_words="english")
    print(streamsort.run("evaluate", "examples/reviews-new.tsv", model=model).facts["accuracy"])
    print(streamsort.Classifier(model).predict("Charged twice, and no refund"))
