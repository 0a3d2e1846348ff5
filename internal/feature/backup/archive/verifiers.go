package archive

import (
	"encoding/json"
	"errors"

	"hyades/internal/base/certs"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/sql/auth"
)

// A guess at the passphrase costs keyRounds, but a guess at a role's password only the 4,096 rounds
// of its verifier. So a backup must not show a verifier of its passphrase, nor of that of another
// backup beside it, which by default is some superuser's password. Those verifiers are sealed like
// the sources' credentials. The others stay, so that a restore without the passphrase keeps them.

// verifiersID takes the place of a source's id in sealing. No source has it.
const verifiersID schema.GlobalID = 0

// sealVerifiers moves those that could give a passphrase away from the roles to SealedVerifiers.
func (m *Manifest) sealVerifiers(key []byte, passphrase string) error {
	verifiers := map[schema.RoleID]string{}
	for _, r := range m.Definitions.Roles {
		if r.Verifier == "" || !r.IsSuperuser() && !auth.CheckPassword(r.Verifier, passphrase) {
			continue
		}
		if r.ID != schema.AdminRole { // whose password is never restored
			verifiers[r.ID] = r.Verifier
		}
		r.Verifier = ""
	}
	if len(verifiers) == 0 {
		return nil
	}
	plain, err := json.Marshal(verifiers)
	if err != nil {
		return err
	}
	sealer, err := certs.NewSealer(key)
	if err != nil {
		return err
	}
	m.SealedVerifiers = sealer.Seal(verifiersID, plain)
	return nil
}

// rolesWithVerifiers undoes sealVerifiers. Without a key, those roles have no password.
func (m *Manifest) rolesWithVerifiers(key []byte) ([]*schema.Role, error) {
	if key == nil || m.SealedVerifiers == nil {
		return m.Definitions.Roles, nil
	}
	sealer, err := certs.NewSealer(key)
	if err != nil {
		return nil, err
	}
	plain, err := sealer.Open(verifiersID, m.SealedVerifiers)
	if err != nil {
		return nil, errors.New("the passphrase does not open the credentials of the backup's superusers: " +
			"set HYADES_BACKUP_PASSPHRASE to the backup's, which by default is the password that it was made with; or add --without-credentials")
	}
	var verifiers map[schema.RoleID]string
	if err := json.Unmarshal(plain, &verifiers); err != nil {
		return nil, err
	}
	return lists.Map(m.Definitions.Roles, func(r *schema.Role) *schema.Role {
		if verifier, sealed := verifiers[r.ID]; sealed {
			r = new(*r)
			r.Verifier = verifier
		}
		return r
	}), nil
}
