# Reads the output of `go test -json`, and fails if a test failed, never ended or
# was skipped. Only a test of the sample files that lie outside the repository
# may skip, when they are absent ($samples) and its message names their folder.
[
  map(select(.Test)) | group_by([.Package, .Test])[] | {
    name: "\(.[0].Package) \(.[0].Test)",
    result: (map(.Action | select(IN("pass", "fail", "skip"))) | last // "unfinished"),
    output: (map(.Output // empty) | add)
  }
]
| map(select(.result == "pass")) as $passed
| map(select(.result == "skip" and ($samples | not) and (.output | contains("../shared")))) as $excused
| (. - $passed - $excused) as $bad
| "\($passed | length) tests passed, \($excused | length) lacked their samples, \($bad | length) failed or were skipped.\n" as $summary
| if $bad == [] and $passed != [] then $summary
  else ($bad | map("\(.result): \(.name)\n\(.output)\n") | add) + $summary | halt_error(1)
  end
