import { print } from '../output.js';

// Each script passes the words so far to `teardown __complete`, and evaluates nothing of the answer. Its last line is
// ":0" for file names, ":6" for no space after the word, and otherwise ":4".

const BASH = `_teardown() {
  local line=\${COMP_LINE:0:COMP_POINT} words answer value
  read -a words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=('')
  words=("\${words[@]//[\\"\\']/}")
  answer=$(teardown __complete "\${words[@]:1}" 2>/dev/null </dev/null)
  # Bash replaces only what follows the last "=" or ":".
  local word=\${words[\${#words[@]} - 1]}
  local kept=\${word%"$2"}
  COMPREPLY=()
  while IFS=$'\\t' read -r value _; do
    [[ $value && $value != :* ]] && COMPREPLY+=("\${value#"$kept"}")
  done <<<"$answer"
  [[ $answer == *:0 ]] || compopt +o default 2>/dev/null
  [[ $answer == *:6 ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _teardown teardown`;

const ZSH = `#compdef teardown
_teardown() {
  local -a answer offers suffix
  local line
  answer=("\${(@f)$(teardown __complete "\${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null </dev/null)}")
  if [[ $answer[-1] == :0 ]]; then
    compset -P '--*='
    _files
    return
  fi
  [[ $answer[-1] == :6 ]] && suffix=(-S '')
  for line in "\${(@)answer[1,-2]}"; do offers+=("\${\${line//:/\\\\:}/$'\\t'/:}"); done
  _describe teardown offers "\${suffix[@]}"
}
if [[ $funcstack[1] == _teardown ]]; then _teardown "$@"; else compdef _teardown teardown; fi`;

const FISH = `function __teardown_complete
  set -l words (commandline -opc)
  set -e words[1]
  set -l word (commandline -ct)
  set -l answer (teardown __complete $words "$word" 2>/dev/null </dev/null)
  if test "$answer[-1]" = :0
    set -l flag (string match -r -- '^--[^=]*=' "$word")
    printf '%s\\n' "$flag"(__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$word"))
  else
    string match -v -- ':*' $answer
  end
end
complete -c teardown -f -a '(__teardown_complete)'`;

const SCRIPTS: Partial<Record<string, string>> = { bash: BASH, zsh: ZSH, fish: FISH };

export async function run([shell = '']: string[]): Promise<number> {
  await print(undefined, undefined, () => SCRIPTS[shell]?.split('\n') ?? []);
  return 0;
}
