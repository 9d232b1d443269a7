//! Prints the contract's JSON Schema, from which the package's types are generated.

fn main() {
    println!("{:#}", podballast_core::ops::schema::contract());
}
