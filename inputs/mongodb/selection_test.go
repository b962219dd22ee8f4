package mongodb

import (
	"strings"
	"testing"
)

func TestPatternsSelect(t *testing.T) {
	const all = "shop.orders shop.log_a shop.a.b shop2.orders shop.system.views shop.ecosystem.items shop.tmp.agg_out.1 admin.users local.oplog.rs"
	for patterns, want := range map[string]string{
		"shop.orders":            "shop.orders",
		"shop":                   "shop.orders shop.log_a shop.a.b shop.ecosystem.items",
		"shop.log_? sh*2":        "shop.log_a shop2.orders",
		"*.orders":               "shop.orders shop2.orders",
		"*.b":                    "",
		"/(?i)ORDERS$/ shop.a.b": "shop.orders shop.a.b shop2.orders",
		"*":                      "shop.orders shop.log_a shop.a.b shop2.orders shop.ecosystem.items",
	} {
		s, problems := newSelection(strings.Fields(patterns), nil)
		var got []string
		for namespace := range strings.FieldsSeq(all) {
			if s.matches(namespace) {
				got = append(got, namespace)
			}
		}
		if strings.Join(got, " ") != want || problems != nil {
			t.Errorf("%s selects %v, not %s: %v", patterns, got, want, problems)
		}
	}
}

func TestFaultyPatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{"", "shop.", ".orders", "/open", "/(?=x)/", "shop.a, shop.$b", "admin", "shop.system.views"} {
		if _, problems := newSelection([]string{pattern}, nil); len(problems) != 1 || problems[0].Field != "namespaces.0" {
			t.Errorf("%q gives %v", pattern, problems)
		}
	}
}
