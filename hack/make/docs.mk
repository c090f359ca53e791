GENERATORS += generate-reference

.PHONY: generate-reference
generate-reference: generate-api
	go run ./hack/reference
