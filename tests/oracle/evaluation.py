"""Guards and assignments. Text is `str`, numbers are `Fraction`, and nothing is ever changed."""

import operator
import re
from decimal import Context
from fractions import Fraction
from typing import NamedTuple

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "%": operator.mod}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Fault(Exception):
    """A word used as a number, a zero divisor, or a register that is not set."""


class Map(NamedTuple):
    default: object
    entries: frozenset = frozenset()

    def get(self, key):
        return dict(self.entries).get(key, self.default)

    def put(self, key, value):
        others = {(k, v) for k, v in self.entries if k != key}
        return Map(self.default, frozenset(others | {(key, value)} - {(key, self.default)}))


def number(value):
    if isinstance(value, str) and not re.fullmatch(r"-?\d+(\.\d+)?", value):
        raise Fault(value)
    return Fraction(value)


def equal(left, right):
    if isinstance(left, Fraction) or isinstance(right, Fraction):
        return number(left) == number(right)
    return left == right


def members(collection):
    return {key for key, _ in collection.entries} if isinstance(collection, Map) else collection


def unpacked(names, member):
    return dict(zip(names, member if len(names) > 1 else [member], strict=True))


def evaluate(node, scope):
    def value(operand):
        return evaluate(operand, scope)

    match node:
        case ("variable", name):
            if name not in scope:
                raise Fault(name)
            return scope[name]
        case ("number", spelling):
            return Fraction(spelling)
        case ("string", spelling):
            return spelling
        case ("/", left, right):
            quotient = number(value(left)) / number(value(right))  # The divisor is never zero.
            return Fraction(Context(prec=28).divide(quotient.numerator, quotient.denominator))
        case ("abs", operand):
            return abs(number(value(operand)))
        case ("size", collection):
            return Fraction(len(members(value(collection))))
        case ("map", default):
            return Map(value(default))
        case ("tuple", *parts):
            return tuple(map(value, parts))
        case ("set", *parts):
            return frozenset(map(value, parts))
        case ("lookup", table, key):
            return value(table).get(value(key))
        case ("not", operand):
            return not value(operand)
        case ("and", left, right):
            return value(left) and value(right)
        case ("or", left, right):
            return value(left) or value(right)
        case ("any" | "all" as word, names, collection, condition):
            scopes = (scope | unpacked(names, member) for member in members(value(collection)))
            return (any if word == "any" else all)(evaluate(condition, s) for s in scopes)
        case ("in", member, collection):
            return value(member) in members(value(collection))
        case ("=" | "!=" as sign, left, right):
            return equal(value(left), value(right)) == (sign == "=")
        case (sign, left, right):
            try:
                return (ARITHMETIC | ORDERINGS)[sign](number(value(left)), number(value(right)))
            except ZeroDivisionError:
                raise Fault(sign) from None


def execute(block, scope, emitted):
    for statement in block:
        match statement:
            case ("if", condition, then, otherwise):
                scope = execute(then if evaluate(condition, scope) else otherwise, scope, emitted)
            case ("for", names, collection, body):
                for member in members(evaluate(collection, scope)):
                    scope = execute(body, scope | unpacked(names, member), emitted)
                scope = {name: value for name, value in scope.items() if name not in names}
            case ("emit", event, *arguments):
                emitted.append((event, *(evaluate(argument, scope) for argument in arguments)))
            case (":=", target, operand):
                scope = assign(target, evaluate(operand, scope), scope)
            case (sign, target, operand):
                old, change = evaluate(target, scope), evaluate(operand, scope)
                if isinstance(old, Map):
                    new = old.put(change, old.default)
                elif isinstance(old, frozenset):
                    new = old | {change} if sign == "+=" else old - {change}
                else:
                    new = ARITHMETIC[sign[0]](number(old), number(change))
                scope = assign(target, new, scope)
    return scope


def assign(target, value, scope):
    if target[0] == "variable":
        return scope | {target[1]: value}
    _, table, key = target
    return assign(table, evaluate(table, scope).put(evaluate(key, scope), value), scope)
