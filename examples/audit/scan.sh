# scan.sh FOLDER MAX_KIB: check the files named on stdin, and print {lines, problems} as JSON.
set -eo pipefail
export LC_ALL=C
source "$(dirname "$0")/json.sh"
CDPATH= cd -- "$1"
max_kib=$2 lines=0 problems=()

# Links to other files, such as [text](../README.md#top). Code is left out, since it may only look like one.
check_links() {
  local file=$1 number=0 fenced=0 line target
  local code='(.*)`[^`]*`(.*)' link='\]\(([^)#?:% ]+)[)#?](.*)'
  while IFS= read -r line || [[ $line ]]; do
    number=$((number + 1))
    if [[ $line =~ ^\ *\`\`\` ]]; then fenced=$((!fenced)); fi
    [[ $fenced == 0 && $line == *']('* ]] || continue
    while [[ $line =~ $code ]]; do line=${BASH_REMATCH[1]}${BASH_REMATCH[2]}; done
    while [[ $line =~ $link ]]; do
      target=${BASH_REMATCH[1]} line=${BASH_REMATCH[2]}
      [[ $target == /* || -e ${file%/*}/$target ]] || problems+=("${file#./}:$number: the link to $target is broken")
    done
  done < "$file"
}

check() {
  local name=$1 file=./$1 text
  if [[ -L $file ]]; then
    [[ -e $file ]] || problems+=("$name: a symbolic link to nothing")
  elif [[ ! -r $file ]]; then
    problems+=("$name: can't be read")
  elif (( $(wc -c < "$file") > max_kib * 1024 )); then
    problems+=("$name: larger than $max_kib KiB")
  elif ! IFS= read -rd '' text < "$file"; then
    # read met no NUL, so this is text.
    lines=$((lines + $(wc -l < "$file")))
    [[ $'\n'$text != *$'\n<<<<<<< '* || $text != *$'\n>>>>>>> '* ]] || problems+=("$name: an unresolved merge conflict")
    [[ ${text:0:50} != -----BEGIN*'PRIVATE KEY'* ]] || problems+=("$name: a private key")
    case $name in
      *.md) check_links "$file" ;;
      *.sh) bash -O extglob -n "$file" || problems+=("$name: a shell syntax error") ;;
    esac
  fi
}

while IFS= read -r name || [[ $name ]]; do check "$name"; done
printf '{"lines": %d, "problems": %s}' "$lines" "$(json_list "${problems[@]}")"
