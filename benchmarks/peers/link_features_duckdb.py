"""Documents with a word for each link, with DuckDB: DOCUMENTS LINKS -> out

The names of pages must be lower-case letters and digits, which need no escapes.
"""

import sys

import duckdb

duckdb.execute(
    r"""
    copy (
        with links as (
            from read_csv($2, delim='\t', quote='', header=false, auto_detect=false,
                          columns={source: 'text', target: 'text'})
        ),
        outs as (
            select source as id, list_sort(list_distinct(list(' outlink__' || target))) as words
            from links group by source
        ),
        ins as (
            select target as id, list_sort(list_distinct(list(' inlink__' || source))) as words
            from links group by target
        )
        select id, label,
               concat(text, array_to_string(outs.words, ''), array_to_string(ins.words, ''))
        from read_csv($1, delim='\t', quote='', header=false, auto_detect=false,
                      columns={id: 'text', label: 'text', text: 'text'})
        left join outs using (id) left join ins using (id)
    ) to 'out' (delimiter '\t', header false, quote '')
    """,
    sys.argv[1:],
)
