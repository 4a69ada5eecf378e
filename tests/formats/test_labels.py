from streamsort.formats.readers.labels import lookalikes


def test_labels_that_may_be_slips_of_the_keyboard_are_grouped():
    labels = ["ham", "HAM", "ham.", "ｈａｍ", "caf\xe9", "cafe\u0301", "cafe", "C", "C++", "C#"]
    assert lookalikes(labels) == [["HAM", "ham", "ham.", "ｈａｍ"], ["cafe\u0301", "caf\xe9"]]
