//! Each command's replies and errors, for both kinds of path.

use ruvio_shared::resp::Protocol;

use super::{play, player};

#[track_caller]
fn check(lines: &str) {
    play(&mut player(), lines);
}

#[test]
fn set_keeps_order_number_types_and_the_deadline() {
    check(
        r#"
        JSON.SET k $.a 1                      => (error) ERR new objects must be created at the root
        JSON.SET k $ 1 XX                     => (nil)
        JSON.SET k . '{"z":1,"a":1.0,"z":2}'  => OK
        JSON.SET k $ 1 NX                     => (nil)
        JSON.SET k $ 1 NX XX                  => (error) ERR syntax error
        JSON.SET k $ '{"a":'                  => (error) ERR EOF while parsing a value at line 1 column 5
        JSON.SET k $.b [1] XX                 => (nil)
        JSON.SET k b [1] NX                   => OK
        JSON.SET k $.z null                   => OK
        JSON.SET k $.x.y 1                    => (nil)
        JSON.SET k $.b.y 1                    => (nil)
        JSON.SET k $.b[1] 1                   => (error) ERR array index out of range
        JSON.SET k $..new 1                   => (error) ERR wrong static path
        JSON.GET k                            => "{'z':null,'a':1.0,'b':[1]}"
        TYPE k                                => ReJSON-RL
        EXPIRE k 9                            => (integer) 1
        JSON.SET k $ '{"a":{"a":1},"b":{"a":2}}' => OK
        JSON.SET k $..a []                    => OK
        JSON.GET k $                          => "[{'a':[],'b':{'a':[]}}]"
        TTL k                                 => (integer) 9
        SET s 1                               => OK
        JSON.SET s $ 1                        => (error) Existing key has wrong Redis type
        JSON.DEL s                            => (error) Existing key has wrong Redis type
    "#,
    );
}

#[test]
fn get_shapes_its_answer_by_its_paths() {
    check(
        r#"
        JSON.GET k $                          => (nil)
        JSON.SET k $ '{"a":[1,[],{}],"b":{"a":2}}' => OK
        JSON.GET k ..a                        => "[1,[],{}]"
        JSON.GET k NOESCAPE $..a              => "[[1,[],{}],2]"
        JSON.GET k $.x                        => "[]"
        JSON.GET k x                          => (error) ERR Path '$.x' does not exist
        JSON.GET k .b a[0] .b                 => "{'.b':{'a':2},'a[0]':1}"
        JSON.GET k .b .x                      => (error) ERR Path '$.x' does not exist
        JSON.GET k .b $.x                     => "{'.b':[{'a':2}],'$.x':[]}"
        JSON.GET k indent - NEWLINE / SPACE _ => "{/-'a':_[/--1,/--[],/--{}/-],/-'b':_{/--'a':_2/-}/}"
        JSON.GET k INDENT                     => (error) ERR wrong number of arguments for 'json.get' command
        SET s 1                               => OK
        JSON.MGET k s none $..a               => ["[[1,[],{}],2]", (nil), (nil)]
        JSON.MGET k k .b.a                    => ["2", "2"]
        JSON.MGET k .x                        => [(nil)]
    "#,
    );
}

#[test]
fn mset_makes_its_triples_in_order_or_not_at_all() {
    let long = "x".repeat(2_000);
    check(&format!(
        r#"
        JSON.MSET a $ {{}} a $.n 1 big $ '["{long}",2]' => OK
        JSON.MSET a $.n 2 big $[1] 3 big $ 4 new $ 5 none $.x 6 => (error) ERR new objects must be created at the root
        JSON.MSET a $.n 2 a $.n nul           => (error) ERR EOF while parsing a value at line 1 column 3
        JSON.MSET a $ 1 b                     => (error) ERR wrong number of arguments for 'json.mset' command
        JSON.MGET a big new '$["n",1]'        => ["[1]", "[2]", (nil)]
    "#
    ));
}

#[test]
fn merge_applies_a_patch() {
    check(
        r#"
        JSON.MERGE k $.a 1                    => (error) ERR new objects must be created at the root
        JSON.MERGE k $ '{"a":{"a":{"n":1}},"b":[1],"c":1}' => OK
        JSON.MERGE k $ '{"z":1,"b":{"x":null,"y":[null]},"c":null,"d":null,"e":2}' => OK
        JSON.GET k                            => "{'a':{'a':{'n':1}},'b':{'y':[null]},'z':1,'e':2}"
        JSON.MERGE k $..a '{"m":2}'           => OK
        JSON.MERGE k $.b 3                    => OK
        JSON.MERGE k $.f 4                    => OK
        JSON.MERGE k $.x.y 4                  => (nil)
        JSON.GET k                            => "{'a':{'a':{'n':1,'m':2},'m':2},'b':3,'z':1,'e':2,'f':4}"
    "#,
    );
}

#[test]
fn del_and_clear_count_what_they_change() {
    check(
        r#"
        JSON.DEL k $.a                        => (integer) 0
        JSON.CLEAR k                          => (error) ERR could not perform this operation on a key that doesn't exist
        JSON.SET k $ '{"a":{"a":1},"b":[0,1,2,3],"c":2.5,"d":0,"e":"x","f":{}}' => OK
        JSON.DEL k $..a                       => (integer) 1
        JSON.FORGET k $.b[0,2,0,9]            => (integer) 2
        JSON.GET k b                          => "[1,3]"
        JSON.CLEAR k $.*                      => (integer) 2
        JSON.GET k                            => "{'b':[],'c':0,'d':0,'e':'x','f':{}}"
        JSON.CLEAR k                          => (integer) 1
        JSON.DEL k                            => (integer) 1
        EXISTS k                              => (integer) 0
    "#,
    );
}

#[test]
fn scalars_change_in_place() {
    check(
        r#"
        JSON.SET k $ '{"i":2,"f":0.5,"t":true,"s":"a","m":9223372036854775807}' => OK
        JSON.NUMINCRBY k $.* 1                => (error) ERR numeric overflow
        JSON.NUMINCRBY k $.* -1               => "[1,-0.5,null,null,9223372036854775806]"
        JSON.NUMMULTBY k i 3.0                => "3.0"
        JSON.NUMMULTBY k i 1e308              => (error) ERR result is not a number
        JSON.NUMINCRBY k i true               => (error) ERR bad input number
        JSON.NUMINCRBY k s 1                  => (error) ERR Path '$.s' does not exist or does not contains a number
        JSON.TOGGLE k '$["t","s"]'            => [(integer) 0, (nil)]
        JSON.TOGGLE k .t                      => "true"
        JSON.TOGGLE k .s                      => (error) ERR Path '$.s' does not exist or not a bool
        JSON.STRAPPEND k '$["t","s"]' '"é"'   => [(nil), (integer) 3]
        JSON.STRAPPEND k s 1                  => (error) WRONGTYPE wrong type of path value - expected string but found 1
        JSON.STRAPPEND k '"b"'                => (error) ERR Path '$' does not exist or not a string
        JSON.STRLEN k s                       => (integer) 3
        JSON.STRLEN k i                       => (error) WRONGTYPE wrong type of path value - expected string but found number
        JSON.STRLEN none                      => (nil)
        JSON.STRLEN none $                    => (error) ERR could not perform this operation on a key that doesn't exist
    "#,
    );
}

#[test]
fn arrays_take_indexes_from_either_end() {
    check(
        r#"
        JSON.SET k $ '{"a":[[0]],"n":1}'      => OK
        JSON.ARRAPPEND k $..* 1 2.0           => [(integer) 3, (nil), (integer) 3, (nil)]
        JSON.ARRINSERT k a -1 '{"x":1,"y":2}' => (integer) 4
        JSON.ARRINSERT k $..* 4 0             => (error) ERR index out of bounds
        JSON.ARRAPPEND k n 1                  => (error) ERR Path '$.n' does not exist or not an array
        JSON.GET k a                          => "[[0,1,2.0],1,{'x':1,'y':2},2.0]"
        JSON.ARRINDEX k $.* '{"y":2,"x":1}'   => [(integer) 2, (nil)]
        JSON.ARRINDEX k a 2                   => (integer) -1
        JSON.ARRINDEX k a 2.0 99              => (integer) 3
        JSON.ARRINDEX k a 2.0 -99 -1          => (integer) -1
        JSON.ARRLEN k $.*                     => [(integer) 4, (nil)]
        JSON.ARRPOP k a -9223372036854775808  => "[0,1,2.0]"
        JSON.ARRTRIM k '$["a","a"]' 1 -2      => [(integer) 1, (integer) 1]
        JSON.ARRPOP k $.* 99                  => ["{'x':1,'y':2}", (nil)]
        JSON.ARRPOP k a                       => (nil)
        JSON.ARRAPPEND k a 1 2                => (integer) 2
        JSON.ARRTRIM k a 9223372036854775807 0 => (integer) 0
    "#,
    );
}

#[test]
fn objects_and_types_are_described() {
    check(
        r#"
        JSON.SET k $ '{"b":{"x":1.5},"a":[1,true,null,"s"]}' => OK
        JSON.OBJKEYS k                        => ["b", "a"]
        JSON.OBJKEYS k $.*                    => [["x"], (nil)]
        JSON.OBJKEYS k x                      => (nil)
        JSON.OBJLEN k $.*                     => [(integer) 1, (nil)]
        JSON.OBJLEN k a                       => (error) WRONGTYPE wrong type of path value - expected object but found array
        JSON.TYPE k $..*                      => ["object", "array", "number", "integer", "boolean", "null", "string"]
        JSON.TYPE k x                         => (nil)
        JSON.RESP k                           => [{, "b", [{, "x", "1.5"], "a", [[, (integer) 1, true, (nil), "s"]]
        JSON.DEBUG MEMORY k $.a               => [(integer) 7]
        JSON.DEBUG MEMORY none                => (integer) 0
    "#,
    );
}

#[test]
fn resp3_gives_numbers_as_numbers_and_wraps_types() {
    let mut player = player();
    player.client.protocol = Protocol::Resp3;
    play(
        &mut player,
        r#"
        JSON.SET k $ '[1,0.5,"s"]'            => OK
        JSON.NUMINCRBY k $[*] 1               => [(integer) 2, (double) 1.5, (nil)]
        JSON.NUMMULTBY k [0] 2                => [(integer) 4]
        JSON.TYPE k                           => ["array"]
        JSON.TYPE k $[0]                      => [["integer"]]
        JSON.TYPE none                        => [(nil)]
        JSON.GET k $                          => "[[4,1.5,'s']]"
    "#,
    );
}
