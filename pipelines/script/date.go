package script

import "time"

// date is a time.Time whose months, weekdays and durations are plain numbers, as they are in Monstache. The interpreter
// would otherwise spell a month in a name as "March". Scripts call its methods by reflection.
type date struct{ time.Time }

func (d date) Month() int   { return int(d.Time.Month()) }
func (d date) Weekday() int { return int(d.Time.Weekday()) }

func (d date) Date() (year, month, day int) { return d.Year(), d.Month(), d.Day() }

func (d date) UTC() date                            { return date{d.Time.UTC()} }
func (d date) Local() date                          { return date{d.Time.Local()} }
func (d date) In(zone *time.Location) date          { return date{d.Time.In(zone)} }
func (d date) Add(span time.Duration) date          { return date{d.Time.Add(span)} }
func (d date) AddDate(years, months, days int) date { return date{d.Time.AddDate(years, months, days)} }
func (d date) Round(unit time.Duration) date        { return date{d.Time.Round(unit)} }
func (d date) Truncate(unit time.Duration) date     { return date{d.Time.Truncate(unit)} }

func (d date) Sub(other date) int64   { return int64(d.Time.Sub(other.Time)) }
func (d date) Before(other date) bool { return d.Time.Before(other.Time) }
func (d date) After(other date) bool  { return d.Time.After(other.Time) }
func (d date) Equal(other date) bool  { return d.Time.Equal(other.Time) }
func (d date) Compare(other date) int { return d.Time.Compare(other.Time) }
