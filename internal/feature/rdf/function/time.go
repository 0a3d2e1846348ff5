package function

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"time"

	"hyades/internal/feature/rdf/term"
)

// moment is a date or a dateTime. One without a zone is compared as if in UTC.
type moment struct {
	// local has the fields as they are written, in UTC.
	local          time.Time
	fraction, zone string
	offset         int // minutes
	isDate         bool
}

var momentForm = regexp.MustCompile(`^(-?(?:[1-9]\d{4,8}|\d{4}))-(\d\d)-(\d\d)(?:T(\d\d):([0-5]\d):([0-5]\d)(\.\d{1,100})?)?(Z|([+-])(0\d|1[0-4]):([0-5]\d))?$`)

func momentOf(t term.Term) (m moment, ok bool) {
	name := t.SchemaType()
	m.isDate = name == "date"
	if !m.isDate && name != "dateTime" {
		return m, false
	}
	parts := momentForm.FindStringSubmatch(t.Value())
	if parts == nil || m.isDate != (parts[4] == "") {
		return m, false
	}
	field := func(i int) int { n, _ := strconv.Atoi(parts[i]); return n }
	day := time.Date(field(1), time.Month(field(2)), field(3), 0, 0, 0, 0, time.UTC)
	clock := time.Duration(field(4)*3600+field(5)*60+field(6)) * time.Second
	m.local = day.Add(clock)
	m.fraction = parts[7]
	m.zone = parts[8]
	m.offset = field(10)*60 + field(11)
	if parts[9] == "-" {
		m.offset = -m.offset
	}
	return m, int(day.Month()) == field(2) && day.Day() == field(3) && clock <= 24*time.Hour
}

func (m moment) withFraction(seconds int64) *big.Rat {
	r := rational("0" + m.fraction)
	return r.Add(r, big.NewRat(seconds, 1))
}

func (m moment) instant() *big.Rat { return m.withFraction(m.local.Unix() - int64(m.offset)*60) }

func (m moment) duration() term.Term {
	text, minutes := "PT", m.offset
	if minutes < 0 {
		text = "-PT"
		minutes = -minutes
	}
	if minutes >= 60 {
		text += fmt.Sprint(minutes/60, "H")
	}
	if minutes%60 > 0 {
		text += fmt.Sprint(minutes%60, "M")
	} else if minutes == 0 {
		text += "0S"
	}
	return when(m.zone != "", term.Schema(text, "dayTimeDuration"))
}

func init() {
	for name, part := range map[string]func(moment) term.Term{
		"YEAR":    func(m moment) term.Term { return whole(m.local.Year()) },
		"MONTH":   func(m moment) term.Term { return whole(int(m.local.Month())) },
		"DAY":     func(m moment) term.Term { return whole(m.local.Day()) },
		"HOURS":   func(m moment) term.Term { return when(!m.isDate, whole(m.local.Hour())) },
		"MINUTES": func(m moment) term.Term { return when(!m.isDate, whole(m.local.Minute())) },
		"SECONDS": func(m moment) term.Term {
			return when(!m.isDate, number{level: decimal, exact: m.withFraction(int64(m.local.Second()))}.term())
		},
		"TIMEZONE": moment.duration,
		"TZ":       func(m moment) term.Term { return term.Text(m.zone) },
	} {
		strict[name] = unary(func(t term.Term) term.Term {
			if m, ok := momentOf(t); ok {
				return part(m)
			}
			return ""
		})
	}
}
