FROM statements
