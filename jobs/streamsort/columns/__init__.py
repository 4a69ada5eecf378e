"""Operations on Arrow and NumPy columns that know nothing of text, files or runners."""
