package extract

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
	"hyades/internal/format/datafile"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/settings"
)

// origin is where an extract's rows come from.
type origin string

const (
	fromDatabase origin = "a database"
	fromFiles    origin = "files"
	fromQuery    origin = "a query"
)

// The names of options, beside ddl.PlacementOptions and ddl.OrderOption.
var (
	scheduleOptions = []string{"every", "cron", "timezone", "retries"}
	originOptions   = map[origin][]string{
		fromDatabase: {"key", "watermark", "add", "delete", "verify"},
		fromFiles:    {"format", "encoding", "sheet", "skip", "delimiter", "no_quotes", "columns", "header", "all_rows", "ignore", "type", "null", "date_order", "earliest_year", "decimal", "totals", "round"},
	}
	// laterOptions can be changed without a refresh, because the rows do not depend on them.
	laterOptions = []string{"every", "cron", "retries", "watermark", "add", "delete", "verify", ddl.OrderOption}
)

// What the queries add and delete may have in place of a value.
const (
	watermarkMark   = "{{watermark}}"
	lastRefreshMark = "{{last_refresh}}"
)

const (
	defaultRetries = 8
	// maxDefinition bounds the text of a source's options, or of an extract's with its query.
	maxDefinition = 256 << 10
	never         = time.Duration(1<<63 - 1)
)

// rules are an extract's options, checked.
type rules struct {
	key                    []string
	watermark, add, delete string
	// verify is the longest time between two comparisons with the source.
	verify time.Duration

	// next returns the first time after another that the schedule names. It is nil without one.
	next    func(time.Time) time.Time
	retries int
	zone    *time.Location

	files datafile.Options
}

func invalid(option schema.Option, takes string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %.100s", option.Name, option.Value).WithDetail("It takes %s.", takes)
}

func checkOptions(options schema.Options, known []string, of string, otherBytes int) error {
	for _, option := range options {
		otherBytes += len(option.Value)
		if !slices.Contains(known, option.Name) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", option.Name).WithHint("%s takes %s.", of, strings.Join(known, ", "))
		}
	}
	if otherBytes > maxDefinition {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the definition is longer than the limit of %d KiB", maxDefinition>>10)
	}
	return nil
}

// checkExtract refuses a definition whose options do not suit its origin or each other.
func checkExtract(e *Definition, from origin) error {
	known := slices.Concat(originOptions[from], scheduleOptions, ddl.PlacementOptions, []string{ddl.OrderOption})
	if err := checkOptions(e.Options, known, "An extract of "+string(from), len(e.Query)); err != nil {
		return err
	}
	r, err := readRules(e.Options)
	if err != nil {
		return err
	}
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{e.Options.Get("every") != "" && e.Options.Get("cron") != "", `options "every" and "cron" cannot be combined`},
		{r.key == nil && r.watermark+r.add+r.delete+e.Options.Get("verify") != "", `an incremental refresh needs the option "key"`},
		{r.watermark == "" && strings.Contains(r.add+r.delete, watermarkMark), watermarkMark + ` needs the option "watermark"`},
		{r.verify > 0 && r.watermark+r.add == "", `without "watermark" or "add", only verification finds new rows, so it cannot be put off`},
		{r.next != nil && r.next(time.Now()).IsZero(), `option "cron" names no time that will come`},
	} {
		if rule.broken {
			return sqlerr.New(sqlerr.InvalidParameterValue, "%s", rule.message)
		}
	}
	return nil
}

func readRules(options schema.Options) (r rules, err error) {
	r = rules{watermark: options.Get("watermark"), add: options.Get("add"), delete: options.Get("delete"), retries: defaultRetries}
	zone := schema.Option{Name: "timezone", Value: options.Get("timezone")}
	var known bool
	r.zone, known = tz.Load(cmp.Or(zone.Value, "UTC"))
	if !known {
		return r, invalid(zone, "a name such as Europe/Paris")
	}
	var flags datafile.Flags
	for _, option := range options {
		if err := errors.Join(r.read(option), readFlag(&flags, option)); err != nil {
			return r, err
		}
	}
	r.files, err = flags.Options(datafile.AsOption, bind.ParseType)
	if err != nil {
		return r, fileFailure(sqlerr.InvalidParameterValue, err)
	}
	r.files.Zone = r.zone
	return r, nil
}

func (r *rules) read(option schema.Option) (err error) {
	switch option.Name {
	case "key":
		r.key, err = names(option)
	case "watermark":
		list, err := names(option)
		if err != nil || len(list) > 1 {
			return invalid(option, "the name of one column")
		}
		r.watermark = list[0]
	case "verify":
		if option.Value == "never" {
			r.verify = never
		} else if option.Value != "always" {
			r.verify, err = duration(option)
			if err != nil {
				return invalid(option, "'always', 'never' or an interval such as '1 day'")
			}
		}
	case "every":
		every, err := duration(option)
		r.next = func(after time.Time) time.Time { return after.Truncate(every).Add(every) }
		return err
	case "cron":
		schedule, err := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom | cron.Descriptor).Parse(option.Value)
		if err != nil || strings.Contains(option.Value, "TZ=") || strings.HasPrefix(option.Value, "@every") {
			return invalid(option, "a minute, hour, day of the month, month and day of the week, such as '30 2 * * MON-FRI'")
		}
		r.next = func(after time.Time) time.Time { return schedule.Next(after.In(r.zone)) }
	case "retries":
		r.retries, err = number(option, 0, 1000)
	}
	return err
}

func readFlag(f *datafile.Flags, option schema.Option) (err error) {
	if text := map[string]*string{
		"format": &f.Format, "encoding": &f.Encoding, "sheet": &f.Sheet, "delimiter": &f.Delimiter, "date_order": &f.DateOrder, "decimal": &f.Decimal, "totals": &f.Totals,
	}[option.Name]; text != nil {
		*text = option.Value
	}
	if truth := map[string]*bool{"no_quotes": &f.NoQuotes, "header": &f.Header, "all_rows": &f.AllRows, "round": &f.Round}[option.Name]; truth != nil {
		var ok bool
		*truth, ok = settings.ParseBool(option.Value)
		if !ok {
			return invalid(option, "true or false")
		}
	}
	if list := map[string]*[]string{"columns": &f.Columns, "ignore": &f.Ignore, "null": &f.Null, "type": &f.Type}[option.Name]; list != nil {
		*list = splitList(option.Value)
	}
	if whole := map[string]*uint16{"skip": &f.Skip, "earliest_year": &f.EarliestYear}[option.Name]; whole != nil {
		n, err := number(option, 0, 65535)
		*whole = uint16(n)
		return err
	}
	return nil
}

// splitList splits at the commas that are not in brackets, as that of numeric(8,2) is.
func splitList(text string) (items []string) {
	depth, start := 0, 0
	for i, r := range text + "," {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == ',' && (depth <= 0 || i == len(text)):
			items = append(items, strings.TrimSpace(text[start:i]))
			start = i + 1
		}
	}
	return items
}

func names(option schema.Option) ([]string, error) {
	list, ok := settings.SplitNames(option.Value)
	if !ok || len(list) == 0 || len(lists.Set(list)) < len(list) {
		return nil, invalid(option, "column names with commas between them")
	}
	return list, nil
}

func number(option schema.Option, least, most int) (int, error) {
	n, err := strconv.Atoi(option.Value)
	if err != nil || n < least || n > most {
		return 0, invalid(option, "a number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
	}
	return n, nil
}

func duration(option schema.Option) (time.Duration, error) {
	const day, longest = 24 * time.Hour, 366
	v, err := pgvalue.ParseInterval([]byte(option.Value), schema.Of(schema.Interval))
	d := time.Duration(v.Days)*day + time.Duration(v.Nanoseconds)
	if _, unitless := strconv.ParseFloat(option.Value, 64); err != nil || unitless == nil || v.Months != 0 || v.Days < 0 || v.Days > longest || d < time.Second || d > longest*day {
		return 0, invalid(option, "an interval from '1 second' to '366 days', without months")
	}
	return d, nil
}

// fileFailure gives a class to an error of the file readers.
func fileFailure(code sqlerr.Code, err error) error {
	if _, classed := errors.AsType[*sqlerr.Error](err); classed || err == nil {
		return err
	}
	return sqlerr.New(code, "%v", err)
}
