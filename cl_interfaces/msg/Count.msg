string name
uint64 count
