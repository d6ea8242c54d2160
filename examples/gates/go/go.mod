module example.invalid/gates

go 1.21
