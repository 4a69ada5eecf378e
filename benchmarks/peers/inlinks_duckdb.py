"""In-links with DuckDB, as rows of page, source, source, ...: LINKS -> out"""

import sys

import duckdb

duckdb.execute(
    r"""
    set preserve_insertion_order = false;
    copy (
        select target, string_agg(source, chr(9)) from (
            select distinct *
            from read_csv(?, delim='\t', quote='', header=false, auto_detect=false,
                          columns={source: 'text', target: 'text'})
        ) group by target
    ) to 'out' (delimiter '\t', header false, quote '')
    """,
    [sys.argv[1]],
)
