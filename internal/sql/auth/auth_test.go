package auth

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"hyades/test/need"
)

// The last is one that SASLprep refuses.
var passwords = []string{"pencil", "pass word:$'", "ｆｕｌｌ\u00adwidth", "bell\a"}

func TestOnlyThePasswordFits(t *testing.T) {
	for _, password := range passwords {
		verifier, err := NewVerifier(password)
		again, _ := NewVerifier(password)
		if err != nil || verifier == again {
			t.Fatalf("%q: got %q twice, %v", password, verifier, err)
		}
		if !CheckPassword(verifier, password) || CheckPassword(verifier, password+"x") || CheckPassword(verifier, "") {
			t.Errorf("%q: the verifier does not single it out", password)
		}
		for _, damaged := range []string{"", password, verifier[:len(verifier)-8]} {
			if CheckPassword(damaged, password) {
				t.Errorf("%q fits the damaged verifier %q", password, damaged)
			}
		}
	}
	if _, err := NewVerifier(""); err == nil {
		t.Error("an empty password was accepted")
	}
}

func TestDecoyIsStableForOneName(t *testing.T) {
	verifier, _ := NewVerifier("pencil")
	genuine, decoy := Credentials(verifier, "a"), Credentials("", "a")
	if decoy.KeyFactors != Credentials("", "a").KeyFactors || decoy.Salt == Credentials("", "b").Salt {
		t.Error("a decoy's salt must depend on the seed alone")
	}
	if len(decoy.Salt) != len(genuine.Salt) || decoy.Iters != genuine.Iters {
		t.Error("a decoy can be told from a verifier")
	}
}

func TestPostgresVerifiersFit(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), need.Postgres(t)+"&default_query_exec_mode=simple_protocol")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for _, password := range passwords {
		var verifier string
		if _, err = conn.Exec(t.Context(), "alter role postgres password $1", password); err == nil {
			err = conn.QueryRow(t.Context(), "select rolpassword from pg_authid where rolname = 'postgres'").Scan(&verifier)
		}
		if err != nil || !CheckPassword(verifier, password) {
			t.Errorf("%q does not fit %q: %v", password, verifier, err)
		}
	}
}

func TestThrottleCountsByAddressAndForgets(t *testing.T) {
	var throttle Throttle
	now := time.Now()
	allowed := func(address, name string, right bool) bool {
		_, err := throttle.Try(now, address, name, func() bool { return right })
		return err == nil
	}
	for i := range maxForClient {
		if !allowed(fmt.Sprintf("[2001:db8::%x]:1", i+1), fmt.Sprint("user", i/maxForName), false) {
			t.Fatalf("guess %d was refused", i)
		}
	}
	if allowed("[2001:db8::ffff]:2", "another", true) || !allowed("192.0.2.1:1", "user0", true) {
		t.Error("the limit is not that of one network")
	}
	now = now.Add(window)
	if !allowed("[2001:db8::1]:1", "user0", true) {
		t.Error("the limit outlasts its window")
	}
}
