"""How people and spreadsheets spell numbers, dates and flags, as DuckDB macros over one cell."""

from itertools import product

_BLANKS = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "--", "—", ".")
_TRUE = "true t yes y 1 1.0 x ✓ launched shipped wahr vrai verdadero vero waar ja oui si sí"
_FALSE = "false f no n 0 0.0 falsch faux falso onwaar nein nee non"

_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DATES = ("%d %b %y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %m %d", "%b %Y", "%B %Y", "%Y %m")
# A time's last digits, then its zone: the sign, hours and minutes of an offset, or a name for UTC.
_ZONE = r"(?i)(:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?|Z|UTC|GMT)(?: \(.*\))?\s*$"


def _formats(order: str) -> list[str]:
    """`%Y` would take 24 for the year 24, so `%y` goes first."""
    return [date + time for time, date in product(_TIMES, (f"{order} %y", f"{order} %Y", *_DATES))]


# `list_transform([value], lambda name: ...)[1]` names a value, so that it is worked out once.
# A long `in` list would become a join, which runs on every row even in a branch that few rows take.
MACROS = rf"""
create or replace temp macro tarelift_is_blank(cell) as
    cell is null or cell = '\N' or list_contains({list(_BLANKS)}, lower(trim(cell)));

create or replace temp macro tarelift_text(cell) as
    case
        when cell in ('', 'NULL', '\N', '#N/A') then null
        -- Exports write ="058875" to keep a spreadsheet from dropping the zero.
        when prefix(cell, '="') and suffix(cell, '"') then cell[3:-2]
        when strlen(cell) = length(cell) and not contains(cell, ' ') then cell
        else nullif(nfc_normalize(trim(cell)), '')
    end;

create or replace temp macro tarelift_flag(cell) as
    list_transform([lower(trim(cell))], lambda word:
        if(list_contains({_TRUE.split()}, word), true, if(list_contains({_FALSE.split()}, word), false, null))
    )[1];

-- The decimal mark that a cell proves, or '?.' for one such as 1.234 and '?,' for 1,234.
create or replace temp macro tarelift_mark(cell) as
    case
        when not regexp_matches(cell, '[.,]\d') then null
        when regexp_full_match(cell, '[^\d.,]*[1-9]\d?\d?[.,]\d\d\d\D*') then if(contains(cell, ','), '?,', '?.')
        when regexp_full_match(cell, '[^,]*(,[^.,]*|\.[^,]*\.[^,]*)') then ','
        else '.'
    end;

-- Signs, currencies, thousands and percent, around a decimal point.
create or replace temp macro tarelift_dressed_number(cell) as
    list_transform(
        [regexp_replace(regexp_replace(
            regexp_replace(translate(cell, '−–０１２３４５６７８９％．', '--0123456789%.'), '^[\s\pZ'']+|[\pZ]*\p{{Sc}}[\pZ]*|[\s\pZ]+$', '', 'g'),
            '^\((.*)\)$|^(.*)-$', '-\1\2'
        ), '\pZ*%$', 'e-2')],
        lambda bare: case
            when regexp_full_match(bare, '[-+]?([1-9]\d?\d?([,''’\pZ]\d\d\d?)*[,''’\pZ]\d\d\d|\d*)(\.\d*)?([eE][-+]?\d+)?')
                then try_cast(regexp_replace(bare, '[,''’\pZ]', '', 'g') as double)
        end
    )[1];

-- NULL for a blank cell and NaN for an unreadable one. `comma` and `point` say whether each is the
-- decimal mark in a cell that does not show it.
create or replace temp macro tarelift_number(cell, comma, point) as
    coalesce(
        nullif(try_cast(
            if(point, cell, if(contains(cell, '.'), null, if(comma, replace(cell, ',', '.'), cell))) as double
        ), 'nan'::double),
        case when point and suffix(cell, '%') then try_cast(replace(cell, '%', 'e-2') as double) end,
        case when not tarelift_is_blank(cell) then coalesce(
            tarelift_dressed_number(if(
                tarelift_mark(cell) in (',', if(comma, '?,', ','), if(point, ',', '?.')),
                translate(cell, ',.', '.,'), cell
            )),
            'nan'::double
        ) end
    );

create or replace temp macro tarelift_plausible(moment) as
    list_transform([moment], lambda parsed: case when year(parsed) between 1900 and 9999 then parsed end)[1];

create or replace temp macro tarelift_iso_moment(cell) as
    case
        when cell not like '____-%' then null
        when strlen(cell) > 16 and regexp_matches(cell, ':[\d.]+( ?[-+][\d:]+| \w+/\S+)$')
            then make_timestamp(epoch_us(try_cast(cell as timestamptz)))
        else try_cast(cell as timestamp)
    end;

-- 20240131, a spreadsheet's serial day, or seconds or milliseconds since 1970.
create or replace temp macro tarelift_numbered_moment(number) as
    case
        when number between 20000 and 80000 then make_timestamp(((number - 25569) * 86400)::bigint * 1000000)
        when number between 19000101 and 29991231 then try_strptime(number::bigint::varchar, '%Y%m%d')
        when number between 5e8 and 5e9 then make_timestamp((number * 1e6)::bigint)
        when number between 5e11 and 5e12 then make_timestamp((number * 1e3)::bigint)
    end;

-- The usual spellings go first, for speed. Dates with dots are written day first wherever they are used.
create or replace temp macro tarelift_other_moment(cell, day_first) as
    coalesce(
        tarelift_plausible(case
            when suffix(cell[:-5], '.') then try_strptime(cell, '%d.%m.%Y')
            when not suffix(cell[:-5], '/') then null
            when day_first then try_strptime(cell, '%d/%m/%Y')
            else try_strptime(cell, '%m/%d/%Y')
        end),
        tarelift_numbered_moment(try_cast(
            if(regexp_full_match(cell, '\d\d?\d?([,.\pZ]\d\d\d){{2,}}'), regexp_replace(cell, '\D', '', 'g'), cell) as double
        )),
        tarelift_plausible(list_transform(
            [trim(regexp_replace(
                regexp_replace(cell, '(?i)^\s*(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th)|(sep)t\b', '\1\2', 'g'),
                '[-/.,\s\pZ]+', ' ', 'g'
            ))],
            lambda words: if(
                day_first or regexp_matches(cell, '\d\. ?\d+\.'),
                try_strptime(words, {_formats("%d %m")}),
                try_strptime(words, {_formats("%m %d")})
            )
        )[1])
    );

create or replace temp macro tarelift_offset(cell) as
    list_transform([regexp_extract(cell, '{_ZONE}', ['digits', 'sign', 'hours', 'minutes'])], lambda zone:
        to_minutes(if(zone.sign = '-', -1, 1) * (60 * ('0' || zone.hours)::int + ('0' || zone.minutes)::int))
    )[1];

-- Outside a `case`, DuckDB would work out the shared parts of the other spellings for every row.
create or replace temp macro tarelift_moment(cell, day_first) as
    coalesce(tarelift_iso_moment(cell), case when cell != '' then
        list_transform([if(contains(cell, ':'), regexp_replace(cell, '{_ZONE}', '\1'), cell)], lambda local_time:
            coalesce(tarelift_iso_moment(local_time), tarelift_other_moment(local_time, day_first))
        )[1] - if(contains(cell, ':'), tarelift_offset(cell), interval 0 minute)
    end);

-- Pads each run of digits, so that `week 9` sorts before `week 10`.
create or replace temp macro tarelift_sort_key(cell) as
    regexp_replace(regexp_replace(cell, '\d+', repeat('0', 20) || '\0', 'g'), '0*(\d{{20}})', '\1', 'g');
"""  # noqa: E501, RUF001
