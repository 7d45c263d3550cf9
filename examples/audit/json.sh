# json_list TEXT...: print the texts as a JSON list. Control characters become ?.
json_list() {
  local text list=
  for text; do
    text=${text//\\/\\\\}
    text=${text//\"/\\\"}
    list+=", \"${text//[[:cntrl:]]/?}\""
  done
  printf '[%s]' "${list#, }"
}
