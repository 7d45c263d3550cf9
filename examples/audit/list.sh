# list.sh FOLDER: print a project's files as JSON, grouped by their top-level folder.
set -eo pipefail
export LC_ALL=C
source "$(dirname "$0")/json.sh"
CDPATH= cd -- "$1"
shopt -s nullglob dotglob

walk() {
  local path
  for path in "$1"*; do
    case ${path##*/} in
      .git | .venv | venv | node_modules | __pycache__ | .*_cache | .hypothesis) continue ;;
    esac
    if [[ -d $path && ! -L $path ]]; then walk "$path/"; else printf '%s\0' "$path"; fi
  done
}

paths() {
  if [[ -e .git ]] && git rev-parse --git-dir > /dev/null 2>&1; then
    git ls-files -z --cached --others --exclude-standard | sort -zu
  else
    walk ""
  fi
}

# group AREA FILE...
group() {
  (( $# > 1 )) || return 0
  local area
  area=$(json_list "$1")
  printf '%s{"area": %s, "files": %s}' "$comma" "${area:1:${#area}-2}" "$(json_list "${@:2}")"
  comma=", "
}

printf '['
paths | {
  top=() files=() area= comma=
  while IFS= read -rd '' path; do
    [[ -f $path || -L $path ]] || continue
    if [[ $path != */* ]]; then
      top+=("$path")
    elif [[ ${path%%/*}/ == "$area" ]]; then
      files+=("$path")
    else
      group "$area" "${files[@]}"
      area=${path%%/*}/ files=("$path")
    fi
  done
  group "$area" "${files[@]}"
  group ./ "${top[@]}"
}
printf ']'
