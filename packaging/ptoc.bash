# Bash completion for ptoc. Options and passes come from the command itself, so they cannot go stale.

_ptoc() {
  local commands="compile opt run check tune pack target"
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=compile words=""
  [[ " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}

  case $previous in
    --emit) words="asm ir json dot" ;;
    --color) words="auto always never" ;;
    --stop-after | --print-after | --passes) words=$("$1" opt --list-passes | cut -d ' ' -f 1) ;;
    *)
      if [[ $current == -* ]]; then
        words=$("$1" "$command" --help | grep -oE '^  -[^ ]+' | tr , ' ')
      elif ((COMP_CWORD == 1)); then
        words=$commands
      fi
      ;;
  esac
  # With no match, `-o default` completes file names.
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _ptoc ptoc
