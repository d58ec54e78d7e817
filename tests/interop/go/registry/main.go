// franz-go's client against the schema registry at the URL that it is given. It prints what it gets, for
// tests/interop/avro/registry_test.cpp to check.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/sr"
)

const subject = "shop/orders value"

func show(label string, value any, err error) {
	var refusal *sr.ResponseError
	if errors.As(err, &refusal) {
		fmt.Println(label, "error", refusal.ErrorCode)
	} else if err != nil {
		panic(err)
	} else {
		fmt.Println(label, value)
	}
}

func main() {
	client, err := sr.NewClient(sr.URLs(os.Args[1]))
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	create := func(text string) {
		created, err := client.CreateSchema(ctx, subject, sr.Schema{Schema: text, Type: sr.TypeAvro})
		show("create", []int{created.Version, created.ID}, err)
	}

	types, err := client.SupportedTypes(ctx)
	show("types", types, err)
	create(`"int"`)
	create(`"long"`)
	create(`"string"`)
	create(`"integer"`)
	subjects, err := client.Subjects(ctx)
	show("subjects", subjects, err)
	schema, err := client.SchemaByID(ctx, 2)
	show("schema", schema.Schema, err)
	text, err := client.SchemaTextByVersion(ctx, subject, -1)
	show("text", text, err)
	found, err := client.LookupSchema(ctx, subject, sr.Schema{Schema: `{"type":"int"}`})
	show("lookup", found.Version, err)
	all, err := client.AllSchemas(ctx)
	show("all", len(all), err)
	check, err := client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -2, sr.Schema{Schema: `"int"`})
	show("check", []any{check.Is, len(check.Messages)}, err)

	set := client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatFullTransitive}, subject)[0]
	show("set level", set.Level, set.Err)
	level := client.Compatibility(ctx, subject)[0]
	show("level", level.Level, level.Err)
	reset := client.ResetCompatibility(ctx, subject)[0]
	show("reset level", reset.Level, reset.Err)

	mode := client.SetMode(ctx, sr.ModeImport, "imported")[0]
	show("mode", mode.Mode, mode.Err)
	imported, err := client.CreateSchemaWithIDAndVersion(ctx, "imported", sr.Schema{Schema: `"bytes"`}, 100, 7)
	show("import", []int{imported.Version, imported.ID}, err)

	show("delete version", 1, client.DeleteSchema(ctx, subject, 1, sr.SoftDelete))
	versions, err := client.DeleteSubject(ctx, subject, sr.SoftDelete)
	show("delete", versions, err)
	versions, err = client.DeleteSubject(ctx, subject, sr.HardDelete)
	show("purge", versions, err)
	_, err = client.SchemaByID(ctx, 1)
	show("schema", nil, err)
}
