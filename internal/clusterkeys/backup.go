package clusterkeys

// BackupMAC returns the proof that a backup's manifest was written by someone who has these keys.
func (k Keys) BackupMAC(manifest []byte) []byte {
	return mac([]byte(k.Seed), "backup manifest", string(manifest))
}
