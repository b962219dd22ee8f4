package item

// Address is $meta.address, in which a step chooses where one record is written. Its members outrank the templates
// of a target that is a mirror.
var (
	Address        = Field{"$meta.address", ReadsMeta, "address"}
	AddressIndex   = Address.Within("index")
	AddressID      = Address.Within("id")
	AddressRouting = Address.Within("routing")
)

// InAddress reports whether the field is Address or lies in it.
func (f Field) InAddress() bool {
	return f.part == ReadsMeta && f.metaName() == string(Address.path)
}
