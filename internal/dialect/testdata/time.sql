select date '2024-02-28' + 2, 2 + date '2024-02-28', date '2024-03-01' - 1, date '2024-03-01' - '2024-02-01', date '2024-01-31' + interval '1 month', interval '1 hour' + date '2024-01-01', date '2024-01-01' - interval '1 day', date '2024-01-01' + time '10:00', 'infinity'::date + 1
select timestamp '2024-01-01' + '1 day', timestamp '2024-03-01 12:00' - '2024-01-01', timestamp '2024-01-01' - timestamp '2024-01-02 06:00', date '2024-01-02' - timestamp '2024-01-01 06:00', time '23:00' + interval '2 hours', time '10:00' - time '11:30', time '01:00' - interval '1 day 2 hours', 'infinity'::timestamp + '1 day'
select interval '1 day' * 1.5, 2 * interval '1 month 1 day', interval '1 month' / 4, interval '1 month' / 7, -interval '1 day -1 hour', interval '1 day' + '1 hour', interval '1 day' - '25 hours', interval '1 day' = '24 hours', interval '1 month' > '29 days'
select date '2024-01-01' + 1.5
select date '2024-01-01' + '1'
select interval '1 day' / 0
select 'infinity'::date - date '2024-01-01'
select date '2024-01-01' = timestamp '2024-01-01', date '2024-01-01' < timestamptz '2024-01-01 00:00:01+00', date '2024-01-01' between '2023-12-31' and timestamp '2024-01-01 01:00', greatest(date '2024-01-01', timestamp '2023-01-01')
select interval '1' day, interval '90' minute, interval '1.5' year, interval '1-2' year to month, interval '1 2:03:04' day to minute, interval '2:03' minute to second, interval '1 2' day to hour, interval '1.26' second(1), interval '1 day 3 hours' day, interval(0) '1.5 s'
--! {"columns":["interval interval","interval interval","interval interval","interval interval","interval interval","interval interval","interval interval","interval interval(1)","interval interval","interval interval(0)"],"rows":[["1 day","01:30:00","1 year","1 year 2 mons","1 day 02:03:00","00:02:03","1 day 02:00:00","00:00:01.3","1 day","00:00:02"]]}
select justify_days('35 days'), justify_hours('27 hours'), justify_interval('1 month -1 hour'), justify_hours('1 day -1 hour'), justify_days('-1 month 35 days'), justify_interval('-70 days 30 hours'), isfinite(date 'infinity'), isfinite(timestamp '2024-01-01'), isfinite(interval '1 day'), isfinite(now())
select age(date '2024-03-15', date '2024-03-01'), age(timestamp '2024-05-16', '1990-05-17 10:00'), age(timestamp '2023-01-31', '2024-03-01'), age(timestamp '2024-03-01', '2023-01-31'), age(current_date), age(localtimestamp(0), null)
select (date '2024-01-01', date '2024-02-01') overlaps (date '2024-01-15', date '2024-03-01'), (date '2024-01-01', interval '1 day') overlaps (date '2024-01-02', interval '1 day'), (time '02:00', time '01:00') overlaps (time '01:00', time '01:00'), (date '2024-01-01', null::date) overlaps (date '2023-01-01', date '2025-01-01'), (date '2024-01-01', null::date) overlaps (date '2023-01-01', date '2023-02-01'), (null::date, null::date) overlaps (date '2023-01-01', date '2023-02-01')

-- Casts.
select x::date, x::timestamp, x::timestamptz, x::timestamp(1), x::date::text, x::timestamp::text, x::timestamptz::text, x::timestamp::date, x::timestamp::time from (values ('2024-05-17 10:00:00.25+02'), ('May 17, 2024'), ('1999-12-31 23:59:59.95'), ('0044-03-15 12:00 BC'), ('infinity'), (null)) t(x)
select x::interval, x::interval::text, x::interval(0), x::interval::time from (values ('1 year 2 mons -3 days 04:05:06.5'), ('P1DT2H'), ('-1.5 seconds'), ('0')) t(x)
select x::time, x::time::text, x::time(0), x::time::interval from (values ('10:00:00.5'), ('23:59:59.9'), ('1:02 pm')) t(x)
select x::date from (values ('2024-02-30')) t(x)
select x::date from (values ('nope')) t(x)
select '2024-02-30'::date
select now() = current_timestamp, now()::date = current_date, localtimestamp = now()::timestamp, localtime = now()::time, transaction_timestamp() <= statement_timestamp(), clock_timestamp() >= now(), 'now'::timestamptz = now(), 'today'::date = current_date, extract(microsecond from current_timestamp(0)) % 1000000
select current_time
--! {"error":"0A000"}

-- Fields.
select extract(year from x), extract(month from x), extract(day from x), extract(quarter from x), extract(week from x), extract(isoyear from x), extract(dow from x), extract(isodow from x), extract(doy from x), extract(decade from x), extract(century from x), extract(millennium from x), extract(epoch from x), extract(julian from x) from (values (date '2021-01-03'), ('2000-12-31'), ('0001-12-31 BC'), ('0101-06-01 BC'), (null)) t(x)
select extract(hour from x), extract(minute from x), extract(second from x), extract(milliseconds from x), extract(microseconds from x), extract(epoch from x), date_part('second', x), date_part('YEARS', x), date_part('epoch', x) from (values (timestamp '2024-05-17 10:45:12.7505'), ('1960-01-01 00:00:00.5')) t(x)
select extract(year from x), extract(month from x), extract(quarter from x), extract(day from x), extract(week from x), extract(hour from x), extract(minute from x), extract(second from x), extract(epoch from x), extract(decade from x), date_part('day', x) from (values (interval '13 years 5 months 40 days 30:10:05.5'), ('-1 year -4 months -8 days -00:00:01'), ('0')) t(x)
select extract(hour from time '10:20:30.5'), extract(epoch from time '10:20:30.5'), date_part('hour', date '2024-01-01'), date_part('minute', time '10:20'), extract(month from date 'infinity'), extract(year from date '2024-05-17') / 10, date_part(null, now())
select extract(hour from date '2024-01-01')
select extract(nope from now())
select extract(day from time '10:00')
select extract(year from date 'infinity')
--! {"error":"0A000"}
select date_trunc('second', x), date_trunc('milliseconds', x), date_trunc('hour', x), date_trunc('day', x), date_trunc('week', x), date_trunc('month', x), date_trunc('quarter', x), date_trunc('year', x), date_trunc('decade', x), date_trunc('century', x), date_trunc('millennium', x), date_trunc('month', x::date) from (values (timestamp '2024-05-17 10:45:12.7505'), ('2000-01-01'), ('1960-03-04 05:06:07.89'), ('infinity')) t(x)
select date_trunc('hour', x), date_trunc('day', x), date_trunc('quarter', x), date_trunc('year', x), date_trunc('second', x) from (values (interval '1 year 5 months 2 days 02:30:01.5'), ('-14 months -00:30')) t(x)
select date_trunc('dow', now())
select date_trunc(name, now()) from emp
--! {"error":"0A000"}
select date_bin('15 minutes', timestamp '2024-05-17 10:44', '2001-01-01'), date_bin('1 day', timestamptz '1990-05-17 10:44+00', '2001-01-01 03:00+00'), date_bin('1 hour', 'infinity'::timestamp, '2001-01-01')
select date_bin('1 month', now(), now())
select date_bin('0', now(), now())
select make_date(2024, 2, 29), make_date(-44, 3, 15), make_time(1, 2, 3.5), make_timestamp(2024, 1, 2, 3, 4, 5.5), make_timestamptz(2024, 1, 2, 3, 4, 5), make_timestamptz(2024, 7, 2, 3, 4, 5, 'Europe/Paris'), make_interval(1, 2, 3, 4, 5, 6, 7.5), make_interval(days => 3), make_interval(1, secs => 2), make_interval(), to_timestamp(1700000000.5), to_timestamp('infinity'::float8)
select make_date(2023, 2, 29)
select make_time(25, 0, 0)

-- Formats.
select to_char(x, 'YYYY-MM-DD HH24:MI:SS.MS US FF2'), to_char(x, 'Day Dy DAY dy FMDay, FMMonth FMDDth Month MON mon'), to_char(x, 'HH12 HH am P.M. BC a.d.'), to_char(x, 'IYYY-"W"IW-ID IDDD IY'), to_char(x, 'DDD D W WW Q CC J RM rm'), to_char(x, 'Y,YYY YYY YY Y SSSS'), to_char(x, 'yyyy"q"q \"dd\" TZ OF'), to_char(x, '') from (values (timestamp '2021-01-02 15:04:05.678901'), ('2000-12-11 00:00'), ('0044-03-15 BC'), ('infinity')) t(x)
select to_char(date '2024-05-17', 'YYYY-MM'), to_char(interval '1 year 2 months 3 days 30:04:05', 'YYYY MM DD HH24:MI:SS HH12'), to_char(time '13:04', 'HH12:MI AM'), to_char(interval '-90 minutes', 'HH24:MI')
select to_char(interval '1 day', 'Month')
select to_date('17/05/2024', 'DD/MM/YYYY'), to_date('20240517', 'YYYYMMDD'), to_date('5 dec 99', 'DD Mon YY'), to_date('2024-5', 'YYYY/MM/DD'), to_date('  May  17th, 2024', 'Month DDth, YYYY'), to_date('2024 060', 'YYYY DDD'), to_date('2020-W53-5', 'IYYY-"W"IW-ID'), to_date('2024 10', 'IYYY IW'), to_date('2024 10', 'YYYY WW'), to_date('2460000', 'J'), to_date('44 BC', 'YYYY BC'), to_date('Friday 2024 XI', 'Day YYYY RM'), to_date('', '')
select to_timestamp('2024-05-17 10:00:01.5', 'YYYY-MM-DD HH24:MI:SS.US'), to_timestamp('2024-05-17T01:02 pm', 'YYYY-MM-DD"T"HH:MI am'), to_timestamp('2024-05-17 12 -03:30', 'YYYY-MM-DD HH24 TZH:TZM'), to_timestamp('2024-05-17 12+02', 'YYYY-MM-DD HH24OF'), to_timestamp('2024 EST', 'YYYY TZ'), to_timestamp('2024 1.26', 'YYYY SS.FF1'), to_timestamp('2024 1.26', 'FXYYYY SS.MS'), to_timestamp('2024 3661', 'YYYY SSSS')
select to_date('2024-13-01', 'YYYY-MM-DD')
select to_date('2023-02-29', 'YYYY-MM-DD')
select to_date('x', 'YYYY')
select to_date('2024 2025', 'YYYY YYYY')
select to_timestamp('13', 'HH')

-- Time zones.
select seen at time zone 'America/New_York', seen at time zone 'PST', seen at time zone 'cet', seen at time zone 'IST', seen at time zone '+03:00', seen at time zone 'UTC-3', seen at time zone 'utc', seen at time zone 'Japan', seen at time zone 'Etc/GMT+5', seen at time zone interval '3 hours', seen at local, hired at time zone 'EST' from emp
select x at time zone 'America/New_York', x at time zone 'EDT', x at time zone interval '-01:30', x at time zone z, (x at time zone 'UTC') at time zone z, x at local from (values (timestamp '2024-11-03 01:30', 'America/New_York'), ('2024-03-10 02:30', 'america/new_york'), ('1800-01-01', 'Europe/Paris'), ('infinity', 'PST'), ('2024-01-01', '+1')) t(x, z)
select now() at time zone 'Nowhere/Land'
select now() at time zone 'AD'
select date_trunc('day', seen, 'America/New_York'), date_trunc('hour', seen, 'Asia/Kolkata'), date_trunc('hour', seen, 'America/New_York'), date_trunc('month', seen, 'PST') from emp
set timezone = 'America/New_York'
select seen, seen::date, seen::timestamp, seen::time, seen::text, hired::timestamptz, seen + interval '1 day', seen + interval '24 hours', seen - interval '1 month', seen - timestamptz '2024-01-01', seen > date '2024-07-01', age(seen, '2024-01-01'), to_json(seen) from emp
select extract(hour from seen), extract(timezone from seen), extract(timezone_hour from seen), extract(timezone_minute from seen), extract(epoch from seen), date_part('day', seen), date_trunc('hour', seen), date_trunc('day', seen), date_trunc('century', seen), date_bin('1 day', seen, '2001-01-01'), to_char(seen, 'HH24 TZ tz OF TZH:TZM') from emp
select x::timestamptz, x::timestamp::timestamptz, to_timestamp(x, 'YYYY-MM-DD HH24:MI') from (values ('2024-11-03 01:30'), ('2024-03-10 02:30'), ('1500-01-01 00:00')) t(x)
select * from generate_series(timestamptz '2024-03-09', '2024-03-11', '1 day')
