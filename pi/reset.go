package pi

// This file reads from a fault how long to wait. Each function returns 0 if it finds no time that lies ahead.

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestWait bounds what a provider is believed.
const longestWait = 366 * 24 * time.Hour

const (
	decimal = `\d+(?:\.\d+)?`
	unit    = `(?:milliseconds?|seconds?|minutes?|hours?|days?|secs?|mins?|hrs?|ms|[smhd])`
)

var (
	// As in "try again in 9m38.016s", "Try again in ~231 min" and "Resets in 12d 4h".
	spanInText = words(`(?:(?:try again|retry|resets?) (?:in|after) ~?|retryDelay\W{1,8})((?:` +
		decimal + ` ?` + unit + `[ ,]*)+)\b`)
	spanPart = words(`(` + decimal + `) ?(` + unit + `)`)

	secondsInText = words(`resets_in_seconds\W{1,5}(\d+)`)
	epochInText   = words(`(?:resets_at|X-RateLimit-Reset)\W{1,8}(\d+)`)
	utcInText     = words(`(\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC`)
	stampInText   = words(`(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))`)
	dateInText    = words(`(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)`)
	clockInText   = words(`(?:try again|resets?) at (\d\d?:\d\d) ?([AP]M)`)
)

// wait returns how long the provider says to wait before the request is repeated.
func (f *fault) wait(now time.Time) time.Duration {
	date, _ := http.ParseTime(f.Headers["retry-after"])
	return cmp.Or(
		count(f.Headers["retry-after-ms"], time.Millisecond),
		count(f.Headers["retry-after"], time.Second),
		until(date, now),
		span(spanInText.find(f.text())),
	)
}

// reset returns how long a limit lasts that is used up.
func (f *fault) reset(now time.Time) time.Duration {
	text := f.text()
	wait := cmp.Or(span(spanInText.find(text)), f.wait(now))
	if googleAllowance.in(text) && wait < 5*time.Minute {
		wait = 0
	}
	utc, _ := time.Parse("2006-01-02 15:04", utcInText.find(text))
	stamp, _ := time.Parse(time.RFC3339, stampInText.find(text))
	// Z.ai, which gives a date with no zone, keeps China's time.
	date, _ := time.ParseInLocation(time.DateTime, dateInText.find(text), time.FixedZone("", 8*60*60))
	return cmp.Or(
		count(secondsInText.find(text), time.Second),
		untilEpoch(epochInText.find(text), now),
		untilEpoch(f.Headers["anthropic-ratelimit-unified-reset"], now),
		until(utc, now),
		until(date, now),
		untilClock(clockInText.find(text), now),
		wait,
		until(stamp, now),
		untilEpoch(f.Headers["x-ratelimit-reset"], now),
	)
}

// count reads a number of units.
func count(number string, unit time.Duration) time.Duration {
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || math.IsNaN(n) || n <= 0 {
		return 0
	}
	return time.Duration(math.Round(min(n*float64(unit), float64(longestWait))))
}

// span reads a length of time such as "1h 30m" or "20 seconds".
func span(text string) (total time.Duration) {
	units := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
	for _, part := range spanPart().FindAllStringSubmatch(strings.ToLower(text), -1) {
		number, name := part[1], part[2]
		unit := units[name[0]]
		if name == "ms" || strings.HasPrefix(name, "milli") {
			unit = time.Millisecond
		}
		total = min(total+count(number, unit), longestWait)
	}
	return total
}

func until(t, now time.Time) time.Duration { return max(0, min(t.Sub(now), longestWait)) }

// untilEpoch reads a time in seconds or milliseconds since 1970.
func untilEpoch(number string, now time.Time) time.Duration {
	n, _ := strconv.ParseInt(number, 10, 64)
	if n < 1e11 { // as milliseconds, that would be before 1974
		return until(time.Unix(max(0, n), 0), now)
	}
	return until(time.UnixMilli(n), now)
}

// untilClock reads a time such as "3:40 PM" as the next that the local clock shows.
func untilClock(text string, now time.Time) time.Duration {
	clock, err := time.Parse("3:04 PM", strings.ToUpper(text))
	if err != nil {
		return 0
	}
	year, month, day := now.Date()
	t := time.Date(year, month, day, clock.Hour(), clock.Minute(), 0, 0, now.Location())
	if now.Sub(t) > time.Hour { // a time that has only just passed is today's, by a clock that differs a little
		t = t.AddDate(0, 0, 1)
	}
	return until(t, now)
}
