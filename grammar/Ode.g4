// The model language. compiler/syntax/tokens.cpp decides where a statement ends, so the parser sees one
// statement at a time and no line breaks. Repetition is written as loops, never as recursion: a sum may have
// any number of terms, and only brackets and `if` nest.
grammar Ode;

statement : (declarations | function | use | event | summary | observe | dose | equation) EOF;

// The values of command-line flags.
expressionFlag : expression EOF;
summaryFlag : (name '=')? expression EOF;

declarations
  : (role=(PARAM | CONST | STATE | UNKNOWN | INPUT | HISTORY) | STRATONOVICH? role=NOISE) declaration (',' declaration)*
  ;
declaration : target ('=' expression)?;
target : name subscripts? primes+=(PRIME | TWO_PRIMES)*;
function : FN name '(' (name (',' name)*)? ')' '=' expression;
use : USE (name | TEXT);
summary : SUMMARY name '=' expression;
observe : OBSERVE name subscripts? TILDE expression loop?;
dose : DOSE name subscripts? loop? '{' setting? ((';' | ',') setting?)* '}';
setting : name '=' expression;
equation : expression '=' expression loop?;

event : (when | at | every) eventOption* loop? '{' action? ((';' | ',') action?)* '}';
when : WHEN (INITIALLY label? | label INITIALLY?)? expression;
at : AT label? expression (',' expression)*;
every : EVERY label? expression (FROM expression)?;
label : name ':';
eventOption : (AFTER | PRIORITY) expression | CANCELLABLE;
action : STOP | REST | (CAPTURE | DRAW) name '=' expression | target '=' expression;

expression : (IF expression THEN expression ELSE)* disjunction;
disjunction : conjunction (OR conjunction)*;
conjunction : comparison (AND comparison)*;
comparison : NOT* sum (operators+=(LESS | LESS_EQUAL | GREATER | GREATER_EQUAL | EQUAL | NOT_EQUAL) sum)*;
sum : product (operators+=(PLUS | MINUS) product)*;
product : power (operators+=(TIMES | DIVIDE | MODULO | MATRIX_TIMES) power)*;
// The signs of an operand apply to the whole power that starts there: -2^2 is -4.
power : operand (POWER operand)*;
operand : signs+=(PLUS | MINUS)* primary (primes+=(PRIME | TWO_PRIMES)+ pastTime?)?;
primary
  : NUMBER
  | TEXT
  | name (subscripts pastTime? | OPEN_PAREN items? ')')?
  | OPEN_PAREN expression ')'
  | OPEN_BRACKET items ']'
  ;
pastTime : OPEN_PAREN expression ')';
items : expression (loop | (',' expression)* ','?);
subscripts : '[' subscript (',' subscript)* ']';
subscript : binding | expression ('..' expression)?;
loop : FOR binding ((',' | FOR) binding)* (IF expression)?;
binding : name IN expression '..' expression;

// Only the words of conditions are reserved.
name
  : NAME | QUOTED_NAME | PARAM | CONST | STATE | UNKNOWN | INPUT | NOISE | STRATONOVICH | FN | USE | SUMMARY
  | WHEN | INITIALLY | AT | EVERY | FROM | STOP | FOR | IN | HISTORY | REST
  | AFTER | PRIORITY | CANCELLABLE | CAPTURE | DRAW | OBSERVE | DOSE
  ;

PARAM : 'param';
CONST : 'const';
STATE : 'state';
UNKNOWN : 'unknown';
INPUT : 'input';
NOISE : 'noise';
HISTORY : 'history';
STRATONOVICH : 'stratonovich';
FN : 'fn';
USE : 'use';
SUMMARY : 'summary';
OBSERVE : 'observe';
DOSE : 'dose';
WHEN : 'when';
INITIALLY : 'initially';
AT : 'at';
EVERY : 'every';
FROM : 'from';
AFTER : 'after';
PRIORITY : 'priority';
CANCELLABLE : 'cancellable';
CAPTURE : 'capture';
DRAW : 'draw';
STOP : 'stop';
REST : 'rest';
FOR : 'for';
IN : 'in';
IF : 'if';
THEN : 'then';
ELSE : 'else';
OR : 'or';
AND : 'and';
NOT : 'not';

NAME : (Letter | '_') NamePart* ('.' NamePart+)*;
QUOTED_NAME : '`' ~[`\u0000-\u001F\uFFFD]+ '`';
TEXT : ["“„] ~["“”\u0000-\u001F]* ["“”];
NUMBER : (Digit+ ('.' Digit*)? | '.' Digit+) ([eE] ('+' | Minus)? Digit+)?;
// Keeps `1..5` from being read as `1.` and `.5`. It reaches the parser as NUMBER and DOTS.
NUMBER_AND_DOTS : Digit+ '..';

// Each operator also has the forms that come with text pasted from a paper.
PLUS : '+';
MINUS : Minus;
TIMES : [*×·⋅∗];
DIVIDE : [/÷∕];
MODULO : '%';
MATRIX_TIMES : '@';
POWER : '^' | '**';
LESS : '<';
LESS_EQUAL : '<=' | '≤';
GREATER : '>';
GREATER_EQUAL : '>=' | '≥';
EQUAL : '==';
NOT_EQUAL : '!=' | '≠';
PRIME : ['′’‘´];
TWO_PRIMES : '″';
ASSIGN : '=';
TILDE : [~∼];
DOTS : '..';
COMMA : ',';
COLON : ':';
SEMICOLON : ';';
OPEN_PAREN : '(';
CLOSE_PAREN : ')';
OPEN_BRACKET : '[';
CLOSE_BRACKET : ']';
OPEN_BRACE : '{';
CLOSE_BRACE : '}';

LINE_BREAK : [\r\n\u2028\u2029];
COMMENT : '#' ~[\r\n\u2028\u2029]* -> skip;
SPACE : [\t\f\p{Zs}\u200B-\u200F\u2060\uFEFF]+ -> skip;
STRAY : .;

fragment Digit : [0-9];
fragment Minus : [\-\u2010-\u2013\u2212];
fragment NamePart : Letter | Mark | [\p{Nd}_₀-₉∞];
// These are \p{L} and \p{Mn} in pieces, since at each start ANTLR takes time for the square of a set's ranges.
fragment Letter
    : ~[\u0C00-\u{10FFFF}\P{L}]
    | ~[\u0000-\u0BFF\u1F00-\u{10FFFF}\P{L}]
    | ~[\u0000-\u1EFF\u{10000}-\u{10FFFF}\P{L}]
    | ~[\u0000-\uFFFF\u{11800}-\u{10FFFF}\P{L}]
    | ~[\u0000-\u{117FF}\P{L}];
fragment Mark : ~[\u1000-\u{10FFFF}\P{Mn}] | ~[\u0000-\u0FFF\u{10000}-\u{10FFFF}\P{Mn}] | ~[\u0000-\uFFFF\P{Mn}];
