package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestAKeyThatIsAddedOpensWhatIsSealedAgain(t *testing.T) {
	old, next := must(age.GenerateX25519Identity()).String(), must(age.GenerateX25519Identity()).String()
	name := write(t, "content")
	job := Job{From: name, To: name + Suffix}
	must(must(NewSealer(write(t, old), nil)).Seal(job))
	both := must(NewSealer(write(t, old+"\n"+next), nil))
	if first, second := must(both.Seal(job)), must(both.Seal(job)); !first || second {
		t.Errorf("with a second key the file was written: %t, and then again: %t", first, second)
	}
	if _, err := must(ReadKey(write(t, next))).Decrypt(must(os.ReadFile(job.To))); err != nil {
		t.Errorf("to the new key, the file %v", err)
	}
}

func TestAKeyIsNotSealedForItself(t *testing.T) {
	key, other := must(age.GenerateX25519Identity()), must(age.GenerateX25519Identity())
	sealer := must(NewSealer("", []string{key.Recipient().String()}))
	if _, err := sealer.Jobs([]string{filepath.Dir(write(t, "# mine\r\n"+key.String()+"\r\n"))}, "", false); err == nil || !strings.Contains(err.Error(), "the age key itself") {
		t.Errorf("the error is %v", err)
	}
	if _, err := sealer.Jobs([]string{write(t, other.String())}, "", false); err != nil {
		t.Errorf("another key is refused: %v", err)
	}
}
