package tz

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// posixOffset matches an abbreviation, plain or in brackets, and then a sign, hours, minutes and seconds.
var posixOffset = regexp.MustCompile(`^(?:([A-Za-z]{0,255})|<([^>\x00]{0,255})>)([-+]?)(\d{1,2})(?::([0-5]?\d))?(?::([0-5]?\d))?$`)

// LoadPOSIX reads a zone of one offset, such as UTC+3 or <+0530>-5:30, which counts westward.
// The result's String is the name in capitals, and its abbreviation is what comes before the offset.
func LoadPOSIX(name string) (*time.Location, bool) {
	name = strings.ToUpper(name)
	parts := posixOffset.FindStringSubmatch(name)
	if parts == nil {
		return nil, false
	}
	seconds := 0
	for _, digits := range parts[4:] {
		n, _ := strconv.Atoi(digits) // 0 if it is absent
		seconds = seconds*60 + n
	}
	east := -seconds
	if parts[3] == "-" {
		east = seconds
	}
	zone, err := time.LoadLocationFromTZData(name, fixedZoneFile(parts[1]+parts[2], east))
	return zone, err == nil
}

// fixedZoneFile returns a TZif file with one offset. time.FixedZone cannot give a zone a name apart from its abbreviation.
func fixedZoneFile(abbreviation string, east int) []byte {
	const versionAndPadding, emptyCounts = 16, 4 * 4
	file := append([]byte("TZif"), make([]byte, versionAndPadding+emptyCounts)...)
	file = binary.BigEndian.AppendUint32(file, 1) // types of local time
	file = binary.BigEndian.AppendUint32(file, uint32(len(abbreviation)+1))
	file = binary.BigEndian.AppendUint32(file, uint32(east))
	file = append(file, 0, 0) // not summer time; the first abbreviation
	return append(file, abbreviation+"\x00"...)
}

// DatabaseName returns the name of a zone of the database that has a zone's offsets.
// There is none for a POSIX zone unless its offset is whole hours, from -12 to +14.
func DatabaseName(zone *time.Location) (string, bool) {
	if _, found := Load(zone.String()); found {
		return zone.String(), true
	}
	const hour = 3600
	east := OffsetAt(zone, 0)
	if east == 0 {
		return "UTC", true
	}
	name := "Etc/GMT+" + strconv.FormatInt(-east/hour, 10)
	if east > 0 {
		name = "Etc/GMT-" + strconv.FormatInt(east/hour, 10)
	}
	_, found := Load(name)
	return name, found && east%hour == 0
}
