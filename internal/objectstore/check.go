package objectstore

// CheckCredentials tells whether OpenS3 could read a file as its Credentials.
func CheckCredentials(file File) error {
	_, err := readProfile(file, "")
	return err
}

// CheckCA tells whether OpenS3 could read a file as its CA.
func CheckCA(file File) error {
	_, err := S3Options{Getenv: func(string) string { return "" }}.transport(&file)
	return err
}
