# Draw a bar for each line of AREAS, as long as its number in COUNTS, the longest first.
set -eo pipefail
read -ra counts <<< "$COUNTS"
most=1
for count in "${counts[@]}"; do most=$((count > most ? count : most)); done

printf '%-20s %7s\n' Folder Lines
for count in "${counts[@]}"; do
  IFS= read -r area
  printf '%d\t%s\n' "$count" "$area"
done <<< "$AREAS" | sort -rn | while IFS=$'\t' read -r count area; do
  printf -v bar '%*s' $(((count * 30 + most - 1) / most)) ''
  printf '%-20s %7d  %s\n' "$area" "$count" "${bar// /█}"
done
