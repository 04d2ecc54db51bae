module: "example.com/shops"
language: version: "v0.17.0"
