# From rustdoc's JSON: the path of each name that a public module offers, its own or re-exported.
.index as $items
| def names($path):
    .inner.module.items[] | $items[tostring] // empty
    | select(.visibility == "public" and (.attrs | tostring | contains("doc(hidden)") | not))
    | if .inner.use.is_glob then "\($path)::* from \(.inner.use.source)"
      else "\($path)::\(.name // .inner.use.name)" as $name
        | $name, ($items[.inner.use.id | tostring] // . | select(.inner.module) | names($name))
      end;
  $items[.root | tostring] | names(.name)
