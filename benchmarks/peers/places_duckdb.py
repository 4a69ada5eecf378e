"""Unambiguous place names with DuckDB: dump|table GAZETTEER -> out

The spread is measured along chords, which takes one pass and is as good below 25 km.
"""

import sys

import duckdb

kind, path = sys.argv[1:]
if kind == "dump":
    places = """
        select column04::double as latitude, column05::double as longitude,
               list_distinct([column01, column02] || string_split(coalesce(column03, ''), ','))
                   as names
        from read_csv(?, delim='\t', quote='', header=false, all_varchar=true)"""
else:
    places = """
        select latitude, longitude, [name] as names
        from read_csv(?, delim='\t', quote='', header=true)"""

unaccented = "translate(strip_accents(lower(name)), 'øłđðħıəǝ', 'olddhiee')"
for letter, spelt in {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th"}.items():
    unaccented = f"replace({unaccented}, '{letter}', '{spelt}')"

duckdb.execute(
    rf"""
    set preserve_insertion_order = false;
    create macro plain(name) as
        case when strlen(name) = length(name) then lower(name) else {unaccented} end;
    create macro words(name) as
        regexp_extract_all(regexp_replace(plain(name), '[''`‘’ʻʼʹʺʾʿ]', '', 'g'), '[\pL\pM\pN]+');
    create macro candidates(words) as case when len(words) <= 2 then [array_to_string(words, ' ')]
        else flatten([
            [array_to_string(words[i:j], ' ') for j in range(i + 1, len(words) + 1)]
            for i in range(1, len(words))
        ]) end;
    copy (
        with places as ({places}),
        split as (
            select [words(name) for name in names] as names, sin(radians(latitude)) as z,
                   cos(radians(latitude)) * cos(radians(longitude)) as x,
                   cos(radians(latitude)) * sin(radians(longitude)) as y
            from places
        ),
        pairs as (
            select unnest(list_distinct(flatten([candidates(w) for w in names]))) as name, x, y, z
            from split
        ),
        means as (
            select name, avg(x) as x, avg(y) as y, avg(z) as z, count(*) as places
            from pairs where name != '' group by name
        )
        select name, round(degrees(atan2(z, sqrt(x * x + y * y))), 6),
               round(degrees(atan2(y, x)), 6),
               round(6371.0088 * sqrt(greatest(2 - 2 * sqrt(x * x + y * y + z * z), 0)), 4) as km,
               places
        from means where km <= 25
    ) to 'out' (delimiter '\t', header false, quote '')
    """,
    [path],
)
