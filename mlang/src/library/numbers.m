// Functions of single numbers.

const PI = 3.14159265;
