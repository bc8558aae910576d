package redact_test

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/redact"
)

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func generateText(random *rand.Rand, alphabet string, length int) string {
	chars, out := []rune(alphabet), make([]rune, length)
	for i := range out {
		out[i] = chars[random.IntN(len(chars))]
	}
	return string(out)
}

// generateToken returns the same random letters and digits for each length.
func generateToken(length int) string {
	return generateText(rand.New(rand.NewPCG(7, uint64(length))), alphanumeric, length)
}

func encodeBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func wrapLines(text string, width int, lineBreak string) string {
	var lines []string
	for line := range slices.Chunk([]byte(text), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, lineBreak)
}

// These are assembled here so that no scanner takes this file for a leak.
var (
	upstreamCredential = "own-" + generateToken(20)
	generated          = generateToken(24)
	jwt                = "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiIxIn0." + generateToken(43)
	pemHeader          = "-----BEGIN RSA PRIV" + "ATE KEY-----"
	pemFooter          = "-----END RSA PRIV" + "ATE KEY-----"
	keyLine            = generateToken(64)
	privateKey         = pemHeader + "\n" + strings.Repeat(keyLine+"\n", 4) + "Zm9v==\n" + pemFooter
)

// In a case, «…» must become the marker, and every other byte must stay. § is a generated value.
var redactedCases = []string{
	// A name that can only mean a secret, with a literal.
	`{"user":"a","password":"«swordfish»", "n":9007199254740993, "f":1.0E+2}`,
	`{"Client-Secret":"«x»","X-API-KEY":"«x»","accessToken":"«x»","PGPASSWORD":"«x»","db_pass":"«x»","password2":"«my_dog»"}`,
	`{"SecretAccessKey":"«§»","SecretString":"«x»","Set-Cookie":["«sid=§; Path=/»"],"Authorization":"«Bearer swordfish»"}`,
	`{"password":"«a»","password":"«b»","p\u0061ssword":"«\u0063»"}`, `{"password":"«correct horse battery staple»"}`, `{"passcode":"«0451»"}`,
	`{"password":"«$2b$10$§»","secret":"«!@#$%^&*»","pwd":"«sésame-42»","passphrase":"«my 2nd p4ssw0rd»"}`, `{"user":"a","pass":"«hunter2»"}`,
	`{"connectionString":"Server=a;Password=«swordfish»;Database=b"}`, `{"passwords":["«hunter2»"],"password":{"old":"«swordfish»"}}`,
	"user: a\r\npassword: «correct horse»\r\nport: 1", "db:\n  password: «swordfish» # the old one\n", "\ufeffpassword: «swordfish»", "+password: «hunter2»\n",
	"[client]\npassword = «swordfish»\n", "[a]\n  password = «hunter2»\n", "spring.datasource.password=«swordfish»\n", "password: «Xk9(mP2$vL&q»\n",
	`user=a password=«hunter2» n=1`, `export DB_PASSWORD="«big fat dog»"`, "DB_PASSWORD=«my_dog»\n", "DB_PASSWORD=«a(b;c»\n", `${DB_PASSWORD:-«hunter2»}`,
	"secret: |\n  «swordfish»\n  «§»\nport: 1", `Your API key: «abc123» is new`, `bad password: «hunter2» user: a`,
	`{'api_key': '«swordfish»', 'n': 1}`, `password = "«swordfish»"`, `password: str = "«swordfish»"`, `var password string = "«swordfish»"`,
	`env["PASSWORD"] = "«swordfish»"`, `$config['password'] = '«swordfish»';`, `'password' => '«swordfish»',`, `char password[] = "«swordfish»";`, "const password = `«swordfish»`",
	`https://a.test/?api_key=«x%26y»&page=2`, `user[password]=«swordfish»&n=1`, `{"next":"https://a.test/?access_token=«abcd»&cursor=abc"}`,
	`<a><ns:Password type="t">«swordfish»</ns:Password><b>1</b></a>`, `<secret><![CDATA[«a<b»]]></secret>`, "<password>\n  «swordfish»\n</password>",
	"Cookie: «a=§; c=d»\nHost: a", `curl -H 'Authorization: «Token abc123»' url`, `curl -H "X-Api-Key: «swordfish»" url`, "Authorization: «Bearer swordfish»\r\n",
	`sent Bearer «abc123def».`, `sent Basic «dXNl` + `cjpwYXNz» twice`,

	// Any secret-like name, with a value that looks generated.
	`{"token":"«§»","auth":"«§»","pass":"«§»","key":"«§»","API_KEY_STAGING":"«§»"}`, "ENV DB_PASSWORD «§»\n", "MAILGUN_KEY=«§»\n", "ENV MAILGUN_KEY «§»\n",
	"const apiKey: string = \"«§»\";\n", "machine a.example login bot password «§»\n", `the password is «§». IDENTIFIED BY '«§»'`, `token := []byte("«§»")`,
	`client.setToken("«§»")`, `r.SetBasicAuth("bot", "«§»")`, `process.env.TOKEN || '«§»'`, "token =\n  \"«§»\";", `IDENTIFIED BY '«§»';`,
	`https://a.test/?to=%2Fb%3Ftoken%3D«§»%26n%3D1`, `https://a.test/a?X-Amz-Signature=«§»&n=1`, `{"token":"«3f2b8c1e-9d4a-4f6b-8a57-0c1d2e3f4a5b»"}`,
	`{"credentials":{"id":"§","login":"a","pw":"«hunter2»","github":{"k":["«§»"]},"active":true}}`, `{"token":{"access":"«§»","expires_in":3600}}`,

	// JSON that is cut off, broken, or inside text.
	`{"a":"cut off","password":"«hunt»`, `got {"a":[{"p\u0061ssword":"«x»"}]} at noon`, `{"a":1, password: "«swordfish»"}`, `{"password": «hunter2»}`,
	`msg="{\"password\":\"«x»\"}" level=info`, `<p>{&quot;password&quot;:&quot;«x»&quot;}</p>`,

	"password: >-\n  «§»\n", "password:\n  «§»\n", "password: &a «§»", "**Password:** «hunter2»", "**API key:** `«§»`", "<b>Password:</b> «§»", `password = """«§»"""`,
	"Your password is: «§»", `<property name="password">«§»</property>`, "password: «xKDOGENq»", "  POSTGRES_PASSWORD: «MyDogRex»", "password: «john.doe1985»",
	"Server=db;Password=«Tr0ub4dor&3»;", "Password=«swordfish»;User Id=sa", "DB_PASSWORD=«a1>!U37cI*»\nB=1", "DB_PASSWORD=«mötley»", "DB_PASSWORD=«$uperSecret1»", "secret_key: «2l(3-&60q3ry7f)^j1f*m90%9h*»", `password = @"«hunter2»";`, "Cookie: «a=b1; s=§; on»",
	`{"password":"«ADMIN_2024»","pwd":"«@dminPass»","secret":"«/Summer2024»","reset_password":"«Summer2024!»","token":"«12345678901234567890»"}`,

	// A name that is given as data.
	`{"name":"DB_PASSWORD","data":"«hunter2»"}`, `{"Type":"SecureString","Value":"«it is a sentence»"}`, "kind: \"Secret\"\nstringData:\n  a: «f(x)»\n",
	`[{"name":"DB_PASSWORD","value":"«x»"},{"name":"PORT","value":"80"}]`, `{"Value":"«x»","Key":"api_key"}`,
	`{"Parameter":{"Name":"/prod/db/main","Type":"SecureString","Value":"«§»"}}`, `{"kty":"EC","crv":"P-256","x":"§","y":"b","d":"«§»"}`,
	`{"stringData":{"anything":"«swordfish»"},"kind":"Secret","metadata":{"name":"a"}}`,
	"- name: DB_PASSWORD\n  value: «swordfish»\n- name: PORT\n  value: 80", `<add key="ApiKey" value="«swordfish»"/>`, `{ name: 'TOKEN', value: '«§»' }`,
	"<key>password</key>\n<string>«swordfish»</string>", "kind: Secret\nmetadata:\n  name: a\nstringData:\n  anything: «swordfish»\n---\nstringData:\n  a: b\n",

	// Lists and commands.
	`[["Authorization","«Bearer abc123»"],["Accept","*/*"]]`, `["Host","a.test","Cookie","«a=§»","Accept","*/*"]`, `[["Set-Cookie",["«a=§»","«c=§»"]]]`,
	`["password","«hunter2»"]`, `["token","«§»"]`, `[('Host', 'a'), ('password', '«hunter2»')]`, `(b'x-api-key', b'«§»')`, `set("X-Api-Key", "«§»")`,
	`["mysql","-u","root","--password","«swordfish»","db"]`, `["app","--api-key","«-§»"]`, `["--password=«swordfish»","-v"]`,
	`mysql --password «swordfish» db`, `app --db.password "«swordfish»" -v --client-secret '«c»'`, `app -token «§»; ls`,
	"app --password \\\n  «swordfish» \\\n  -v", `Command '['mysql', '--password', '«x»']' failed`, "args:\n  - --password\n  - «swordfish»\n  - --port\n  - 80",
	"curl -u bot:«§» https://api.example.com", "curl -sS \\\n  --user 'bot:«swordfish»' url", "mysql -u root -p«hunter2» db", "docker login -u a -p «§» r.test",

	// Diffs.
	"@@ -1,3 +1,3 @@\n - name: DB_PASSWORD\n-  value: «hunter2»\n+  value: «swordfish»\n", "@@ -0,0 +1,3 @@\n+kind: Secret\n+stringData:\n+  a: «b»\n",
	"@@ -1,2 +1,2 @@\n id,password\n-1,«swordfish»\n+1,«hunter2»\n@@ -9 +9 @@ password=«hunter2»\n-a\n",

	"@@ -0,0 +1,3 @@\n+| user | password |\n+|---|---|\n+| a | «§» |\n", "@@ -4,3 +4,3 @@\n type: Opaque\n stringData:\n+  dsn: «abc»\n",
	"@@ -1,3 +1,3 @@\n id,password\n\n+1,«swordfish»\n",

	// Tables.
	"id,password,\n1,«x»,\n", "Report,,\n,,\nid,password,city\n1,«x»,a\n  \n2,«y»,b", "id,password\r1,«x»\r2,«y»\r",
	"```csv\nuser,password\na,«swordfish»\n```\nSo, done.", "id\tnote\ttoken\n1\t\"5 in\t«§»\n2\t\"a\t«§»\n", "USER,PASS\na,«hunter2»", "Número,password\n1,«x»",
	"user,password,age\nann,«x»,3\nbob,,4\n\ncy,«big fat dog»,5\n", "api_key\tid\r\n«x»\t1\r\n«y»\t2", "id;Passwort;secret\n1;a;«b,c»", "\ufeffpassword,user\n«x»,a",
	"\"id\",\"note\",\"password\"\n1,\"a,\n\"\"b\"\"\",\"«x,\"\"y»\"\n2,c,«z»", "Access key ID,Secret access key\na,«§»", "id,Price ($),token\n1,2,«§»",
	"user, password\nann, «x»", "id,note,token\n1,a,b,«§»\n", "Here are the users:\nname,password\nbob,«hunter2»\n\nThat is all, I think, for now.\n",
	"**User** | **Password**\n---|---\na | «x»", "| user | password |\n|---|:-:|\n| a | «x» |\n\n| a | b |\n", " id | token\n----+------\n  1 | «§»\n(1 row)\n",
	"name,value\nDB_PASSWORD,«§»\nPORT,80", `[["user","password","age"],["ann","«x»",3],["bob",null,4]]`,
	`{"columns":["email","password"],"rows":[["a@example.com","«§»"]]}`, `{"data":[[1,"«x»"]],"columns":[{"name":"id"},{"name":"password"}]}`,
}

// knownFormatCases need no name, and are redacted whatever the options.
var knownFormatCases = []string{
	"a «" + upstreamCredential + "» b", "«" + hex.EncodeToString([]byte(upstreamCredential)) + "»",
	"«" + wrapLines(strings.ToUpper(hex.EncodeToString([]byte("\xff: "+upstreamCredential))), 40, "\n") + "»",
	"«" + wrapLines(encodeBase64("\x00\xff\xfe binary data that has the "+upstreamCredential+" in it\x00"), 60, "\n") + "»",
	"postgres://app:«p/s@s»@db:5432/a", "redis://:«swordfish»@db", "https://a:«123456»@b.test/c@d",
	"a «" + jwt + "».", "a «AK" + "IAZQ7XW3RT5YV2PL6K» b", "https://«hooks.slack" + ".com/services/T0/B0/§»", "\x1b[32m«ghp_" + generateToken(36) + "»",
	"a «" + privateKey + "» b", "key: «" + strings.ReplaceAll(privateKey, "\n", " ") + "»", "key: |\n  «" + strings.ReplaceAll(privateKey, "\n", "\r\n  ") + "»\na: b",
	`k = "«` + strings.ReplaceAll(privateKey, "\n", "\\n\" +\n\t\"") + `»"`, "«" + strings.Replace(privateKey, "\n", "\nProc-Type: 4,ENCRYPTED\n\n", 1) + "»",
	pemHeader + "\n«" + keyLine + "»\n«" + keyLine + "»\n(the log ends here)\n", `["` + pemHeader + `","«` + keyLine + `»","` + pemFooter + `"]`,
	"«" + keyLine + "»\n«" + keyLine + "»\n«Zm9v»\n" + pemFooter + "\nthe end", "https://«§»@a.test/b",
	"@@ -1,4 +1,4 @@\n " + pemHeader + "\n-«" + keyLine + "»\n-«Zm9v»\n+«" + keyLine + "»\n+«YmFy»\n " + pemFooter + "\n",
	"https://«§»:x-oauth-basic@a.test/b", "https://«§»:@a.test/b", generateToken(400) + "\n+«ghp_" + generateToken(36) + "»",
	"\x1b[36m@@ -1,3 +1,3 @@\x1b[m\n «" + pemHeader + "\n\x1b[31m-" + keyLine + "\n " + pemFooter + "»\n",
	`{"kty":"oct","k":"«§»"}`,
}

var unchangedCases = []string{
	// Prose.
	"Reset password: link expires too early", "Unexpected token: RBRACE", "Ask for a new token: finance must sign off", "The secret: be nice.",
	"The file starts with " + pemHeader + ".\nStep 1: open it.\nStep 2: close it.\n", pemHeader + "\n...\n" + pemFooter, "password: must be long\n",
	"Reset your password: click the link. The password is too short.", "Basic authentication and Bearer tokens work.", "send <token> along", "",
	"Use the --password flag.", "Set `--token` first, as --password is required.", "Pass --password. Then retry.", "--password specifies the user's",
	"  --api-key KEY   the key\n  --password string\n  --token <token>\n  --secret    Name of it\n  --password\n  next", "a one-time-password arrives",
	"Enter your name, password\nand then, press it.", "It works with a name, a password, or a key\nfrom Facebook, Amazon, or Google\n",

	// Code.
	"current_token = get_cache_token()\nsig = signature_from(func, bound)\n", "@@ -1 +1 @@\n-token = get_token(user)\n+token = get_token(admin)\n",
	"def login(user: str, password: str) -> Token:\n    self.password = password\n", "class A:\n    password: SecretStr\n    api_key: Optional[str] = None\n",
	"login(user=u, password=candidate)", "\tPassword: candidate,\n", "\tpassword: parts[2]\n", "password = os.environ['DB_PASSWORD']\n", "    password = candidate\n",
	"\tkey.PrivateKey = MarshalPKCS1PrivateKey(k)\n", "SO_USER_COOKIE = 0x1015\n", `url += "&password=" + password + "&n=1"`, `printf("password: %s\n", p)`,
	`const HeaderAPIKey = "api-key"`, `ErrInvalidPassword = "bad-login"`, `clientSecret: 'my-secret'`, "e.password=t.slice(0,r)||n,e.key=a1+b2*c3/d4-e5;",
	"call(\n  user,password,\n  host,port,\n)", "f(a, user, password, b)\ng(a, b, c, d)", "--- PASS: TestA (0.00s)", "`Bearer error=\"${code}\"`",

	"// It adds PWD=dir to the environment.", `case "Cookie", "Cookie2":`, "\tCookies = &FolderID{0x2b0f765d, 0xc0e9}", `cookieRegExp = /[\u0000-\u0020\u007F-\uFFFF]/;`, "const cookies = this.#res.getCookies();",

	"$password = $request->password;\n$secret = $env->get();", `'password' => $data['password'],`, `password = "$user:$pass"`, `password = "%(db_password)s"`,
	"PASSWORD=`cat file`", `PASSWORD="$2"`, "def f(password: Argon2Params)", "  apiKey: s3ApiKey,", `const API_KEY_HEADER = "X-Api-Key";`, "--- PASS: TestP256 (0.00s)",
	"SELECT id, password\nFROM users, roles", "fix auth " + hex.EncodeToString([]byte(generated)), "#define MASTER_KEY 0x1A2B3C4D5E6FUL", "PRIV_KEY_INFO *EVP_PKEY2PKCS8(const T *k);", "existingSecret: postgres-auth",
	"See its\nnotes\n" + pemFooter, `{"password":"Passwort"}`, `{"secret":{"region":"us-east-1"}}`, `[{"Key":"uploads/§"},{"key":"5f8d0d55b54764421b7156c9"}]`,
	`{"data":"` + generateToken(300) + "-rmo_" + generateToken(300) + "_AIza" + generateToken(300) + `"}`,

	"client.create(MasterUserPassword=db_password)", "    ClientSecret=self.client_secret,", `API_KEY=os.getenv("API_KEY")`,
	"    PASSWORD=settings.DB_PASSWORD,", "privkey := append([]byte{algMLDSA44}, seed...)",

	// References and placeholders.
	`password=${DB_PASSWORD} token="$API_TOKEN"`, "password: ${{ secrets.DB }}\nsecret: '{{ .Values.a }}'\napi_key: <your key>\n", "API_KEY=your-key-here\nSECRET=xxxxxx\n",
	`{"env":[{"name":"USE_TOKEN","value":"false"},{"name":"PGPASSWORD","value":"$(DB_PASSWORD)"}],"args":["--password=$(DB_PASSWORD)"]}`,
	"PWD=/home/a\nPRIVATE_KEY=./keys/a.pem\n", "arn:aws:secretsmanager:us-east-1:1:secret:prod-§", "postgres://user:password@db https://a:${PW}@b", "ghp_" + strings.Repeat("x", 36),

	// Data.
	`{"pass":1204,"fail":3}`, `{"dependencies":{"jsonwebtoken":"^9.0.2","cookie":"^0.7.1"}}`, `{"token":"USDC","amount":"12.5"}`,
	`{"prior_authorization":"denied","sig":"Take 1 tablet twice daily","pass":"annual"}`, `{"forgotPassword":"Mot de passe oublié ?","password":"Contraseña"}`,
	`{"properties":{"password":{"type":"string","minLength":8,"pattern":"^.{8,}$"}}}`, `{"errors":{"password":["is too short"]},"authorization":"pending","secret":3}`,
	`{"max_tokens":5,"input_token":15234,"token_type":"Bearer","secret_id":"§","api_key_id":"§","secretName":"n","public_key":"§","idempotency_key":"§"}`,
	`{"has_password":true,"password":null,"token":"","bypass":"§","author":"§","key":"PROJ-1"}`, `{"key":"3f2b8c1e-9d4a-4f6b-8a57-0c1d2e3f4a5b"}`,
	`{"Key":"uploads/§.png"}`, `{"key":"` + encodeBase64("/registry/pods/default") + `"}`, `{"token":"0x` + hex.EncodeToString([]byte(generated[:20])) + `"}`,
	`{"keys":[{"kty":"RSA","n":"§","e":"AQAB"}],"d":"§"}`, `{"kind":"ConfigMap","data":{"a":"§"}}`, `{"name":"Forgot my password","value":"3"}`,
	`{"secret":{"secretName":"tls-2024","items":[{"key":"k","path":"p"}],"defaultMode":420}}`, `{"annotations":{"checksum/secret":"§"}}`,
	` { "a" : "\u00e9\/" , "b" : [ 1e400 , -0.0 ] } `, "-----BEGIN PUBLIC KEY-----\n" + keyLine + "\n-----END PUBLIC KEY-----",
	"https://a.test:8443/users/a@b.test", "task-" + generateToken(40), `C:\new\table 100% a&b`, "pass=10 fail=2", "docker run -u 1000:1000 -p 8080:80 a", "mysql -p shop",
	`["password","email"]`, `["password","address2"]`, `["DB_PASSWORD","S3_BUCKET"]`, `["Authorization","Content-Type"]`, `["auth","i18n"]`, `["--password","--verbose"]`,
	`["--no-password","db"]`, `["--password-file","/a"]`, `[["1","Reset password","user"],["2","Printer","user"]]`,
	"test,pass,fail\na,10,2", "id,has_password\n1,yes\n2,true", "Ann,Reset password,open\nBob,Printer,closed", "| Token | Price |\n|---|---|\n| ETH | 1 |",
	"| Option | Meaning |\n|---|---|\n| password | Its password |\n| port | Its port |", encodeBase64("a plain text of some length, with no secret"),

	// Paging.
	`{"next_page_token":"` + jwt + `","pageToken":"§","continuation_token":"§","cursor":"` + encodeBase64(`{"key":"`+generated+`"}`) + `"}`,
	`{"next":"https://a.test/?token=§","link":"https://a.test/?pageToken=` + jwt + `&n=1"}`, `<NextToken>` + jwt + `</NextToken>`, "id,next_token\n1,§",
}

func quoteJSON(text string) string { return string(jsonval.Encode(text)) }

var markedSecret = regexp.MustCompile(`(?s)«(.*?)»`)

func expandCase(marked string) (input, expected string, count int) {
	marked = strings.ReplaceAll(marked, "§", generated)
	return markedSecret.ReplaceAllString(marked, "$1"), markedSecret.ReplaceAllString(marked, redact.Marker), strings.Count(marked, "«")
}

// checkCases tries each case alone, and as a string in one to three levels of JSON.
func checkCases(t *testing.T, options redact.Options, cases []string) {
	t.Helper()
	options.Credentials = []string{upstreamCredential}
	redactor := redact.New(options)
	for _, marked := range cases {
		for depth := range 4 {
			input, expected, count := expandCase(marked)
			if result := redactor.RedactBody([]byte(input)); string(result.Data) != expected || result.Count != count || redactor.RedactText(expected) != expected {
				t.Errorf("depth %d\n   input %q\n     got %q (count %d)\nexpected %q", depth, input, result.Data, result.Count, expected)
				break
			}
			marked = `{"log":` + quoteJSON(marked) + `}`
		}
	}
}

func TestSecretsAreRedactedAndNothingElse(t *testing.T) {
	checkCases(t, redact.Options{}, slices.Concat(redactedCases, knownFormatCases, unchangedCases))
}

func TestKnownFormatsOnlyIgnoresNames(t *testing.T) {
	cases := slices.Clone(knownFormatCases)
	for _, marked := range redactedCases {
		if !strings.Contains(marked, `"kty"`) {
			cases = append(cases, markedSecret.ReplaceAllString(marked, "$1"))
		}
	}
	checkCases(t, redact.Options{KnownFormatsOnly: true}, cases)
}
