"""Naive Bayes counts with DuckDB: DOCUMENTS -> out"""

import sys

import duckdb

duckdb.execute(
    r"""
    set preserve_insertion_order = false;
    copy (
        select word, label, count(*) from (
            select unnest(regexp_extract_all(lower(text), '[\pL\pM\pN_]+')) as word, label
            from read_csv(?, delim='\t', quote='', header=false, auto_detect=false,
                          max_line_size=8000000, columns={id: 'text', label: 'text', text: 'text'})
        ) group by all
    ) to 'out' (delimiter '\t', header false, quote '')
    """,
    [sys.argv[1]],
)
