use std::io::{self, Read, Write};
use std::sync::mpsc;

use fastrand::Rng;

use super::{Batch, Decimal, Table, Wanted};

fn names(list: &str) -> Vec<String> {
    list.split_terminator(',').map(Into::into).collect()
}

fn table() -> Table {
    let wanted = Wanted { reads: names("x,y"), adds: names("answer"), ..Wanted::default() };
    Table { name: "points".into(), wanted, decimal: None, check: |_| None, memory: 1 << 20 }
}

/// Answers with the numbers that were read.
fn echo(batch: &Batch, out: &mut impl Write) -> anyhow::Result<()> {
    let cells = |[x, y]: &[f64; 2], text: &mut Vec<u8>| text.extend(format!("{x}|{y}").bytes());
    Ok(batch.write(out, &batch.queries(|numbers| numbers), cells)?)
}

fn run(table: &Table, source: impl Read + Send + 'static) -> Result<String, String> {
    let mut out = Vec::new();
    table.stream(source, &mut out, echo).map_err(|error| format!("{error:#}"))?;
    Ok(String::from_utf8_lossy(&out).into())
}

fn read(table: &Table, text: impl Into<Vec<u8>>) -> Result<String, String> {
    run(table, io::Cursor::new(text.into()))
}

#[test]
fn tables_read_as_people_save_them() {
    let plain = "x,y,answer\n1.5,2.5,1.5|2.5\n";
    for (text, wanted) in [
        ("", "x,y,answer\n"),
        ("1.5,2.5", plain),
        ("  1.5 \t 2.5 \r\r", plain),
        ("1,5 2,5\n", plain),
        ("sep=;\n;\n1,5;2,5\n;\n\n", plain),
        ("# made today\n# x y\n1.5 2.5\n# end\n", plain),
        ("Lon and lat of the wells\nx, y\n\"1,5\", \"2.5\",,\n", plain),
        ("1\t2\tA b\n3\t4\n", "x,y,column_3,answer\n1,2,A b,1|2\n3,4,,3|4\n"),
        ("\u{feff}Name;X;Y\r\nA, B;1,5;2,5\r\n\r\n", "Name,X,Y,answer\n\"A, B\",1.5,2.5,1.5|2.5\n"),
        (
            "Survey 3\n\nn\tNorthing (m)\tEASTING\n5\" pipe\t2\t1\n",
            "n,Northing (m),EASTING,answer\n\"5\"\" pipe\",2,1,1|2\n",
        ),
        (
            "lat,lon,Answer\n2,1,\"a\r\n\"\"b\"\"\"\n",
            "lat,lon,input_Answer,answer\n2,1,\"a\n\"\"b\"\"\",1|2\n",
        ),
        ("x,y,input_answer,answer\n1,2,a,b\n", "x,y,input_answer,input_input_answer,answer\n1,2,a,b,1|2\n"),
        ("x;y\n1,234;\u{2212}5.412.345,5\n", "x,y,answer\n1.234,-5412345.5,1.234|-5412345.5\n"),
        ("id,x,y\na,1,2\nb,3,4\nTotal:,4,6\n", "id,x,y,answer\na,1,2,1|2\nb,3,4,3|4\n"),
        ("id,x,y\na,1,2\nTotal,3,4\n", "id,x,y,answer\na,1,2,1|2\nTotal,3,4,3|4\n"),
        ("id,x,y\na,1,2\nTotal,1,2\n", "id,x,y,answer\na,1,2,1|2\nTotal,1,2,1|2\n"),
        ("id,x,y\nTotal,3,3\na,1,2\nb,2,1\n", "id,x,y,answer\nTotal,3,3,3|3\na,1,2,1|2\nb,2,1,2|1\n"),
        (
            "id,x,y\na,9000,1\nb,1,1\nSum,9005,2\n",
            "id,x,y,answer\na,9000,1,9000|1\nb,1,1,1|1\nSum,9005,2,9005|2\n",
        ),
        ("x,y,cost\n1,2,9\nTOTAL,,9\n", "x,y,cost,answer\n1,2,9,1|2\n"),
        ("x,y\n\"1,234.5\",1 000\n", "x,y,answer\n1234.5,1000.0,1234.5|1000\n"),
    ] {
        assert_eq!(read(&table(), text).as_deref(), Ok(wanted), "{text:?}");
    }
    let utf16: Vec<_> = "\u{feff}x\ty\r\n1.5\t2.5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&table(), utf16).as_deref(), Ok(plain));
}

#[test]
fn faults_are_named_by_their_line() {
    for (text, wanted) in [
        ("x,y\n1,2\n\n3,abc\n", "line 4: \"abc\" in the column \"y\" is not a finite number"),
        ("id,x,y\na,1,2\nTotal,3,4x\n", "line 3: \"4x\""),
        ("1,2\r\nnan,2\r\n", "line 2: \"nan\""),
        ("1,abc\n1,2\n", "line 1: \"1,abc\" is neither"),
        ("id,a,b\n7,1,2\n", "line 1: \"id,a,b\" is neither"),
        ("x,y\n1,5,2,5\n", "line 2: the row has more cells"),
        ("x y name\n1 2 a\n1 2\n", "line 3: the row ends before the column \"name\""),
        ("x,y,lon,lat\n1,2,3,4\n", "line 1: both \"x\" and \"lon\" could be x"),
        ("x\ty\n1,234\t5\n", "line 2: \"1,234\" in the column \"x\" could be 1.234 or 1234"),
        ("x;y\n1,5;1.234\n", "line 2: \"1.234\" in the column \"y\" could be"),
        ("x,y,z\n1,2,\"a\nb\"\n1,2,\"open\n1,2,3\n", "line 4: a quote opens"),
        (&("1,2\n".repeat(100_000) + "1,1e999"), "line 100001:"),
    ] {
        let message = read(&table(), text).unwrap_err();
        assert!(message.starts_with(&format!("points: {wanted}")), "{message}");
    }
    assert!(run(&table(), io::repeat(b'7')).unwrap_err().contains("no row ends within"));
}

#[test]
fn options_settle_what_is_ambiguous() {
    let text = "x\ty\tZ\tlon\n1,234\t2\t3\t4\n";
    let answer = |table: &Table| read(table, text).unwrap().rsplit(',').next().unwrap().to_owned();
    let mut table = table();
    table.wanted.chosen = names("x,LON");
    table.decimal = Some(Decimal::Point);
    assert_eq!(answer(&table), "1234|4\n");
    (table.wanted.chosen, table.wanted.preferred, table.decimal) =
        (Vec::new(), names("x,z"), Some(Decimal::Comma));
    assert_eq!(answer(&table), "1.234|3\n");
}

/// Hands out the pieces that it is sent.
struct Pipe(mpsc::Receiver<Vec<u8>>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut piece = self.0.recv().unwrap_or_default();
        piece.truncate(buffer.len());
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    }
}

#[test]
fn each_line_is_answered_before_the_next_is_sent() {
    let (sender, receiver) = mpsc::channel();
    b"0,0\n".iter().for_each(|&byte| sender.send(vec![byte]).unwrap());
    let (mut sender, mut answered) = (Some(sender), 0);
    let answer = |batch: &Batch, _: &mut io::Sink| {
        for [x, _] in batch.queries(|numbers| numbers) {
            assert_eq!(x, f64::from(answered));
            answered += 1;
            sender = sender
                .take()
                .filter(|sender| answered < 5 && sender.send(format!("{answered},0\n").into()).is_ok());
        }
        Ok(())
    };
    table().stream(Pipe(receiver), &mut io::sink(), answer).unwrap();
    assert_eq!(answered, 5);
}

#[test]
fn random_tables_read_back_however_they_arrive() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..200 {
        let (separator, end) =
            (rng.choice([",", ";", "\t", " "]).unwrap(), rng.choice(["\n", "\r\n", "\r"]).unwrap());
        let (mut text, mut wanted) =
            (["y", "name", "x"].join(separator) + end, String::from("y,name,x,answer\n"));
        for _ in 0..rng.u8(..20) {
            let [x, y] = [(); 2].map(|()| (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-5..9)));
            let name: String =
                (0..rng.u8(..6)).filter_map(|_| rng.choice(['é', '"', ',', ';', '\t', ' '])).collect();
            let name =
                format!("\"{},{}\"", name.replace('"', "\"\""), if separator == " " { "" } else { "\n" });
            text += &format!("{y}{separator}{name}{separator}{x}{end}");
            wanted += &format!("{y},{name},{x},{x}|{y}\n");
        }
        let (sender, receiver) = mpsc::channel();
        text.as_bytes().chunks(1).for_each(|piece| sender.send(piece.to_vec()).unwrap());
        drop(sender);
        let memory = rng.usize(1..2000);
        assert_eq!(run(&Table { memory, ..table() }, Pipe(receiver)), Ok(wanted), "{text:?}");
    }
}

#[test]
fn noise_gives_a_square_table_or_a_line_number() {
    let rng = &mut Rng::with_seed(2);
    let pieces: Vec<&[u8]> =
        b"1|25|.|,|,|;|\t| |\"|\n|\n|\r|x|y|#|-|e|\xff|\0|1,2\n".split(|&byte| byte == b'|').collect();
    for _ in 0..1000 {
        let mut text = rng.choice(["", "x,y,z\n", "x;y\n", "x y\n", "1,2,3\n"]).unwrap().as_bytes().to_vec();
        (0..rng.u8(..12)).for_each(|_| text.extend_from_slice(pieces[rng.usize(..pieces.len())]));
        match read(&table(), text) {
            Err(message) => assert!(message.starts_with("points: line "), "{message}"),
            Ok(out) => {
                let mut cursor = super::cells::Cursor::new(out.as_bytes(), b',');
                let width = cursor.row().unwrap().len();
                while !cursor.rest.is_empty() {
                    assert_eq!(cursor.row().unwrap().len(), width, "{out:?}");
                }
            }
        }
    }
}
