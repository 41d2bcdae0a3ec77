// The parts of an XPPAUT file that hold formulas. XPPAUT expands arrays and recognises its commands on the
// bare text, and so does compiler/import/xpp_lines.cpp. What arrives here is one line, in lower case.
grammar Xpp;

tokens { MODULO }  // written as mod(a, b)

equation : left formula EOF;
left : (BANG? NAME | NAME (PRIME | OPEN (NUMBER | NAME (',' NAME)*) ')') | NUMBER) '=' | NAME OVER_DT;
flag : formula '{' assignment? (';' assignment?)* '}' ';'? EOF;
assignment : NAME '=' formula;
loneFormula : formula EOF;

// XPPAUT's own precedence: `|` goes with `+`, `&` with `*`, and comparisons with `^`. All group to the left.
formula : product (operators+=(PLUS | MINUS | OR) product)*;
product : factor (operators+=(TIMES | DIVIDE | AND) factor)*;
factor : prefixes+=(PLUS | MINUS | NOT)* primary tail*;
tail : op=(POWER | LESS | LESS_EQUAL | GREATER | GREATER_EQUAL | EQUAL | NOT_EQUAL) MINUS? primary;
primary
  : NUMBER
  | IF '(' formula ')' THEN '(' formula ')' ELSE '(' formula ')'
  | NAME (PRIME | OPEN formula (',' formula)* ')' (OF '(' formula ')')?)?
  | '(' formula ')'
  | '{' formula '}'
  ;

IF : 'if';
THEN : 'then';
ELSE : 'else';
OF : 'of';
NOT : 'not';
NAME : [a-z_] [a-z0-9_.]*;
NUMBER : ([0-9]+ ('.' [0-9]*)? | '.' [0-9]+) ('e' [+-]? [0-9]+)?;
// With the `=` that follows, so that `x/dt` in a formula stays a division.
OVER_DT : '/' ' '* 'dt' ' '* '=';
PRIME : ['′’];
PLUS : '+';
MINUS : [\-\u2212];
TIMES : '*';
DIVIDE : '/';
POWER : '^' | '**';
AND : '&';
OR : '|';
LESS : '<';
LESS_EQUAL : '<=';
GREATER : '>';
GREATER_EQUAL : '>=';
EQUAL : '==';
NOT_EQUAL : '!=';
BANG : '!';
OPEN : '(';
CLOSE : ')';
OPEN_BRACE : '{';
CLOSE_BRACE : '}';
SPACE : [\p{Zs}\t\f]+ -> skip;
STRAY : .;
